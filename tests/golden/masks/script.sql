-- Columns that are masked, hashed, truncated or excluded, and that stay hidden under new names.
CREATE TABLE people (id INT PRIMARY KEY, name VARCHAR(20), email VARCHAR(30) NOT NULL, phone VARCHAR(70), bio TEXT,
  photo BLOB, ssn CHAR(9), visits INT);
INSERT INTO people VALUES (1, 'Zoë', 'zoe@example.com', '555-0100', 'é🌲 and more', 0x0102030405, '123456789', 0),
  (2, NULL, '', NULL, NULL, NULL, NULL, NULL);
UPDATE people SET ssn = '987654321' WHERE id = 1;
ALTER TABLE people RENAME COLUMN ssn TO tax_id, RENAME COLUMN name TO full_name;
UPDATE people SET visits = 1 WHERE id = 1;
CREATE TABLE archive LIKE people;
INSERT INTO archive SELECT * FROM people WHERE id = 1;
