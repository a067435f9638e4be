ALTER USER 'truelag'@'%' IDENTIFIED BY 'change-me' ACCOUNT UNLOCK;
CREATE USER 'replica'@'%' IDENTIFIED BY 'change-me';
GRANT REPLICATION SLAVE ON *.* TO 'replica'@'%';

-- Beyond monitoring: the binlog and the tables' keys for the pipeline and the inspector, and the heartbeat.
GRANT REPLICATION SLAVE ON *.* TO 'truelag'@'%';
GRANT SELECT ON shop.* TO 'truelag'@'%';
GRANT CREATE, SELECT, INSERT, UPDATE ON percona.* TO 'truelag'@'%';

CREATE DATABASE shop;
CREATE TABLE shop.orders (id INT PRIMARY KEY, total INT NOT NULL);

-- A little traffic, from outside the pipeline's tables.
CREATE DATABASE playground;
CREATE EVENT playground.traffic ON SCHEDULE EVERY 1 SECOND
  DO INSERT INTO shop.orders VALUES (RAND() * 10000, 1) ON DUPLICATE KEY UPDATE total = total + 1;
