CREATE TABLE employee (id int, name text, phone text, unlisted bool);
