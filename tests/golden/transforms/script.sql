-- Changes for the transforms to reshape, route and drop.
CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(20), region VARCHAR(9) NOT NULL);
CREATE TABLE orders (id INT PRIMARY KEY, total DECIMAL(9,2), region VARCHAR(9) NOT NULL);
INSERT INTO customers VALUES (1, 'Ann', 'east'), (2, NULL, 'west');
INSERT INTO orders VALUES (1, 1.5, 'east');
UPDATE customers SET name = 'Bea' WHERE id = 2;
UPDATE customers SET id = 10 WHERE id = 1;
DELETE FROM orders;
