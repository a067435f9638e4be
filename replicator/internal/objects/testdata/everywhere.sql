-- Every version accepts this. It is made of what a careless copy of definitions gets wrong.
SET sql_mode = '', time_zone = '+05:00', foreign_key_checks = 0;

CREATE TABLE a_child (
  id INT PRIMARY KEY, parent INT, code CHAR(3),
  FOREIGN KEY (parent) REFERENCES z_parent (id) ON DELETE CASCADE,
  CONSTRAINT by_code FOREIGN KEY (code) REFERENCES z_parent (code));
CREATE TABLE z_parent (
  id INT AUTO_INCREMENT PRIMARY KEY, code CHAR(3), favourite INT, KEY (code),
  FOREIGN KEY (favourite) REFERENCES a_child (id)) AUTO_INCREMENT = 77;

CREATE TABLE collations (
  id INT PRIMARY KEY, usual VARCHAR(9), wide VARCHAR(9) CHARSET utf8mb4 COLLATE utf8mb4_general_ci,
  exact VARCHAR(9) COLLATE utf8mb4_bin, old VARCHAR(9) CHARSET utf8 COLLATE utf8_unicode_ci, western VARCHAR(9) DEFAULT 'é') CHARSET latin1;
CREATE TABLE times (
  id INT PRIMARY KEY, fixed TIMESTAMP NULL DEFAULT '2020-06-01 12:00:00', zero DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00',
  touched TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3));
CREATE TABLE unprintable (
  id INT PRIMARY KEY, face ENUM('a', '😀', '?') NOT NULL DEFAULT '😀', faces SET('b', '😁', 'it''s 😂'),
  greeting VARCHAR(9) NOT NULL DEFAULT 'hi 😀', bytes VARBINARY(4) NOT NULL DEFAULT x'ff005c27', ratio FLOAT NOT NULL DEFAULT 1.2345678,
  below FLOAT DEFAULT -1.2345678, said VARCHAR(20) AS (CONCAT(greeting, '😀?')) VIRTUAL);
INSERT INTO unprintable (id, face, faces) VALUES (1, 2, 7), (2, 3, 0);
CREATE TABLE `odd ``name; --` (`a,b` INT COMMENT 'one; two */ \\ ''', `rank` INT, KEY `k (` (`a,b`)) COMMENT 'ENGINE=MyISAM';
CREATE TABLE parts (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN MAXVALUE);
CREATE TABLE old_engine (id INT PRIMARY KEY, body TEXT, FULLTEXT (body)) ENGINE = MyISAM ROW_FORMAT = FIXED;
CREATE TABLE in_memory (id INT PRIMARY KEY, n INT, UNIQUE USING HASH (n)) ENGINE = MEMORY;
CREATE TABLE shapes (id INT PRIMARY KEY, g GEOMETRYCOLLECTION, doc JSON);

-- Each view reads one that comes later in the alphabet, and the target has no account for their definer.
CREATE USER DB@elsewhere;
GRANT ALL ON *.* TO DB@elsewhere;
CREATE DEFINER = DB@elsewhere FUNCTION twice(n INT) RETURNS INT DETERMINISTIC RETURN n * 2;
CREATE DEFINER = DB@elsewhere VIEW view_c AS SELECT id, twice(id) AS doubled, '😀' AS face FROM z_parent;
CREATE DEFINER = DB@elsewhere VIEW view_b AS SELECT id, doubled FROM view_c;
CREATE DEFINER = DB@elsewhere SQL SECURITY INVOKER VIEW view_a AS SELECT view_b.id FROM view_b JOIN view_c USING (id);

CREATE TRIGGER a_second BEFORE INSERT ON times FOR EACH ROW SET @fired = CONCAT(@fired, 'a');
CREATE TRIGGER b_first BEFORE INSERT ON times FOR EACH ROW PRECEDES a_second SET @fired = 'b';
CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01 03:00:00' COMMENT 'tidy' DO DELETE FROM times;
CREATE EVENT switched_off ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01 03:00:00' DISABLE DO DELETE FROM times;
SET timestamp = 1500000000;
CREATE EVENT overdue ON SCHEDULE AT '2020-01-01 00:00:00' DISABLE DO DELETE FROM times;
SET timestamp = DEFAULT;

SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,TRADITIONAL';
CREATE PROCEDURE quoting() BEGIN SELECT "id", '\' FROM "times"; SELECT ';'; END;
SET sql_mode = '';

-- A routine keeps the collation that its database had, and the character set of its client.
ALTER DATABASE COLLATE latin1_german1_ci;
CREATE FUNCTION older(s VARCHAR(9)) RETURNS VARCHAR(20) DETERMINISTIC RETURN COLLATION(s);
ALTER DATABASE COLLATE utf8mb4_general_ci;
SET NAMES latin1;
CREATE FUNCTION `wésté`() RETURNS VARCHAR(20) DETERMINISTIC COMMENT 'é' RETURN HEX('é');
CREATE VIEW western AS SELECT HEX('é') AS `é`;
