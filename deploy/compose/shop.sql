SET NAMES utf8mb4;

CREATE USER cdc IDENTIFIED BY 'cdc-password';
GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO cdc;

CREATE DATABASE shop;
USE shop;

CREATE TABLE customers (
  id INT PRIMARY KEY AUTO_INCREMENT,
  name VARCHAR(80) NOT NULL,
  born DATE
);

CREATE TABLE orders (
  id BIGINT PRIMARY KEY AUTO_INCREMENT,
  customer_id INT NOT NULL,
  total DECIMAL(12, 2) NOT NULL,
  state ENUM('new', 'paid', 'shipped') NOT NULL DEFAULT 'new',
  placed_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6)
);

-- The example connector deploy/connectors/outbox.properties captures this table.
CREATE TABLE outbox (
  id BIGINT PRIMARY KEY AUTO_INCREMENT,
  aggregatetype VARCHAR(80) NOT NULL,
  aggregateid VARCHAR(80) NOT NULL,
  type VARCHAR(80) NOT NULL,
  payload JSON
);

INSERT INTO customers (name, born) VALUES ('Zoë', '1990-04-12'), ('山田', NULL);
INSERT INTO orders (customer_id, total, state) VALUES (1, 19.90, 'paid'), (1, 5.00, 'new'), (2, 1250.00, 'shipped');
INSERT INTO outbox (aggregatetype, aggregateid, type, payload)
  VALUES ('order', '1', 'OrderPaid', '{"id": 1, "total": "19.90"}');
