CREATE TABLE employee (id int, name text, phone text, unlisted bool);
CREATE TABLE invoice (id int, tenant int);
