import sys
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.orm import Session, declarative_base, joinedload, relationship

Base = declarative_base()

class Customer(Base):
    __tablename__ = "customer"
    __table_args__ = {"comment": "Who buys"}
    id = sa.Column(sa.Integer, primary_key=True)
    mail = sa.Column(sa.String(80), nullable=False, unique=True, comment="Lower case")
    tier = sa.Column(sa.Enum("basic", "gold", name="tier"), server_default="basic")
    notes = sa.Column(JSONB)
    purchases = relationship("Purchase")

class Purchase(Base):
    __tablename__ = "purchase"
    __table_args__ = (sa.CheckConstraint("total >= 0", name="total_ok"), sa.Index("by_customer", "customer_id", sa.text("total DESC")))
    id = sa.Column(sa.BigInteger, sa.Identity(start=100), primary_key=True)
    customer_id = sa.Column(sa.ForeignKey("customer.id", ondelete="CASCADE"))
    total = sa.Column(sa.Numeric(8, 2))
    codes = sa.Column(ARRAY(sa.Integer))

engine = sa.create_engine(sys.argv[1].replace("postgres:", "postgresql:", 1))
Base.metadata.create_all(engine)
with Session(engine) as session, session.begin():
    session.add(Customer(mail="a@example.com", notes={"vip": True}, purchases=[Purchase(total=5, codes=[1]), Purchase(total=7)]))
    session.execute(sa.text("CREATE VIEW big AS SELECT id, total FROM purchase WHERE total > 6"))
with Session(engine) as session:
    customer = session.query(Customer).options(joinedload(Customer.purchases)).filter(Customer.notes.contains({"vip": True})).one()
    assert (customer.tier, sorted(purchase.id for purchase in customer.purchases)) == ("basic", [100, 101])

inspector = sa.inspect(engine)
assert (sorted(inspector.get_table_names()), inspector.get_view_names()) == (["customer", "purchase"], ["big"])
assert inspector.get_table_comment("customer") == {"text": "Who buys"}
assert [(c["name"], str(c["type"]), c["nullable"], c["default"], c["comment"]) for c in inspector.get_columns("customer")] == [
    ("id", "INTEGER", False, "nextval('customer_id_seq'::regclass)", None),
    ("mail", "VARCHAR(80)", False, None, "Lower case"),
    ("tier", "VARCHAR(5)", True, "'basic'::tier", None),
    ("notes", "JSONB", True, None, None),
]
assert inspector.get_columns("purchase")[0]["identity"]["start"] == 100
assert inspector.get_pk_constraint("purchase") == {"constrained_columns": ["id"], "name": "purchase_pkey"}
[key] = inspector.get_foreign_keys("purchase")
assert (key["referred_table"], key["constrained_columns"], key["options"]) == ("customer", ["customer_id"], {"ondelete": "CASCADE"})
[index] = inspector.get_indexes("purchase")
assert (index["column_names"], index["column_sorting"]) == (["customer_id", "total"], {"total": ("desc",)})
assert inspector.get_unique_constraints("customer") == [{"name": "customer_mail_key", "column_names": ["mail"]}]
assert inspector.get_check_constraints("purchase") == [{"name": "total_ok", "sqltext": "total >= (0)::numeric"}]
assert "purchase" in inspector.get_view_definition("big")

reflected = sa.MetaData()
reflected.reflect(engine, views=True)
with engine.begin() as connection:
    assert connection.execute(sa.select(reflected.tables["big"])).all() == [(101, 7)]
    connection.execute(sa.text("DROP VIEW big"))
Base.metadata.drop_all(engine)
assert sa.inspect(engine).get_table_names() == []
