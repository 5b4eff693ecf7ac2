-- Stand-ins for what --attach makes. test/attached-example.test.ts runs the page's example on real sources.
CREATE SCHEMA shop;
CREATE SCHEMA sales CREATE TABLE sale (_source text, product int, customer int, quantity int, at date);
CREATE SCHEMA crm CREATE TABLE customer (id int, segment text);
CREATE SERVER catalogue FOREIGN DATA WRAPPER sqlite OPTIONS (path 'catalogue.db');
IMPORT FOREIGN SCHEMA main FROM SERVER catalogue INTO shop;
