-- Inserts, updates, deletes and changes of key, with one key column, two, and none.
SET binlog_rows_query_log_events = ON;
CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(20), doc JSON);
CREATE TABLE `order-lines` (id BIGINT, `9 tag` VARCHAR(9), price DECIMAL(10,2), PRIMARY KEY (`9 tag`, id));
CREATE TABLE log (n INT NOT NULL, what VARCHAR(20));
INSERT INTO customers VALUES (1, 'Ann', JSON_OBJECT('pad', REPEAT('p', 40), 'n', 1)), (2, NULL, NULL), (3, 'Cy', NULL);
UPDATE customers SET name = 'Bea' WHERE id = 2;
UPDATE customers SET id = 30 WHERE id = 3;
DELETE FROM customers WHERE id = 2;
SET binlog_row_value_options = 'PARTIAL_JSON';
UPDATE customers SET doc = JSON_SET(doc, '$.n', 2) WHERE id = 1;
INSERT INTO `order-lines` VALUES (1, 'é"', 1.5);
UPDATE `order-lines` SET `9 tag` = 'a\\b';
INSERT INTO log VALUES (1, 'one'), (1, 'one');
UPDATE log SET what = NULL LIMIT 1;
DELETE FROM log WHERE what IS NULL;
TRUNCATE log;
TRUNCATE customers;
INSERT INTO customers (id) VALUES (4);
