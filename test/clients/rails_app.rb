# Active Record: a schema with PostgreSQL's own types, models over it, and the schema dumped and loaded again.
require 'active_record'
require 'stringio'

def check(actual, expected) = actual == expected || raise("#{actual.inspect} is not #{expected.inspect}")

ActiveRecord::Base.establish_connection(ARGV[0])
ActiveRecord::Migration.verbose = false
ActiveRecord::Schema.define(version: 1) do
  enable_extension 'pgcrypto'
  enable_extension 'pg_trgm'
  create_table :authors, id: :uuid do |t|
    t.string :name, null: false, index: { using: :gin, opclass: :gin_trgm_ops }
    t.jsonb :data, default: {}, index: { using: :gin }
    t.text :tags, array: true, default: []
    t.timestamps
  end
  create_table :books do |t|
    t.references :author, type: :uuid, foreign_key: { on_delete: :cascade }
    t.integer :lock_version, default: 0
    t.string :title
    t.check_constraint 'length(title) > 0', name: 'titled'
  end
  rename_table :books, :novels
  change_column :novels, :title, :text
end

class Author < ActiveRecord::Base; has_many :novels; end
class Novel < ActiveRecord::Base; belongs_to :author; end

author = Author.create!(name: 'Mary Shelley', data: { born: 1797 })
author.novels.create!(title: 'Frankenstein')
author.with_lock { author.update!(tags: %w[gothic]) }
Novel.upsert_all([{ id: 9, title: 'Mathilda', author_id: author.id }])
check Author.where('name ILIKE ? AND data @> ?', '%shell%', '{"born": 1797}').pluck(:tags), [%w[gothic]]
check Author.includes(:novels).first.novels.map(&:title).sort, %w[Frankenstein Mathilda]

connection = ActiveRecord::Base.connection
connection.reset_pk_sequence!('novels')
check Novel.create!(title: 'Lodore').id, 10
connection.disable_referential_integrity { Author.delete_all }
check Novel.count, 3

dump = ActiveRecord::SchemaDumper.dump(connection, StringIO.new).string
[
  'enable_extension "pg_trgm"',
  't.text "tags", default: [], array: true',
  'name: "index_authors_on_name", opclass: :gin_trgm_ops, using: :gin',
  'add_foreign_key "novels", "authors", on_delete: :cascade'
].each { |line| check dump[line], line }
eval dump
check ActiveRecord::SchemaDumper.dump(connection, StringIO.new).string, dump
