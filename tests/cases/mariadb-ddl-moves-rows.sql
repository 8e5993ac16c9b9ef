-- CREATE OR REPLACE and ALTER IGNORE remove rows with no row events, and no DROP is logged.
-- needs: mariadb>=10.2
CREATE TABLE replaced (id INT PRIMARY KEY, v INT);
INSERT INTO replaced VALUES (1, 1), (2, 2);
CREATE OR REPLACE TABLE replaced (id INT PRIMARY KEY, v INT) SELECT 3 AS id, 3 AS v;
CREATE TABLE deduplicated (id INT PRIMARY KEY, v INT);
INSERT INTO deduplicated VALUES (1, 7), (2, 7), (3, 8);
SET STATEMENT lock_wait_timeout = 9 FOR ALTER IGNORE TABLE deduplicated ADD UNIQUE (v);
