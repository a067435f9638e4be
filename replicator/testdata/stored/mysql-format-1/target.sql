
CREATE DATABASE /*!32312 IF NOT EXISTS*/ `truelag` /*!40100 DEFAULT CHARACTER SET utf8mb3 */ /*!80016 DEFAULT ENCRYPTION='N' */;

USE `truelag`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `checkpoint` (
  `pipeline` varbinary(255) NOT NULL,
  `format` int NOT NULL,
  `lineage` varchar(32) NOT NULL COMMENT 'tells this row from an earlier one of the same name',
  `owner` bigint unsigned NOT NULL COMMENT 'rises at each takeover',
  `commits` bigint unsigned NOT NULL COMMENT 'rises at each move',
  `flavor` varchar(16) NOT NULL,
  `gtids` mediumtext COMMENT 'NULL for a source without GTIDs; in format 2, add those in truelag.settled',
  `server` varchar(64) NOT NULL COMMENT 'whose binlog it is, without GTIDs',
  `file` varbinary(512) NOT NULL,
  `file_offset` bigint unsigned NOT NULL,
  `intent` mediumblob COMMENT 'DDL that may have run',
  PRIMARY KEY (`pipeline`)
) ENGINE=InnoDB DEFAULT CHARSET=ascii;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `checkpoint` VALUES (0x6D7973716C2D666F726D61742D31,1,'ZWOBTDATJM7LA7ZW5H6PAFASX5',1,5,'mysql','1878bfa0-06aa-11f2-8921-02fc00000001:1-4','1878bfa0-06aa-11f2-8921-02fc00000001',0x62696E6C6F672E303030303031,1066,NULL);
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `prepared` (
  `pipeline` varbinary(255) NOT NULL,
  `xid` varbinary(300) NOT NULL,
  `chunk` int NOT NULL,
  `events` mediumblob NOT NULL COMMENT 'a binlog file with the rows of a prepared XA transaction',
  PRIMARY KEY (`pipeline`,`xid`,`chunk`)
) ENGINE=InnoDB DEFAULT CHARSET=ascii;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `probe` (
  `id` int NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=ascii;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `settled` (
  `pipeline` varbinary(255) NOT NULL,
  `gtids` mediumtext NOT NULL COMMENT 'the older part of a checkpoint of format 2',
  PRIMARY KEY (`pipeline`)
) ENGINE=InnoDB DEFAULT CHARSET=ascii;
/*!40101 SET character_set_client = @saved_cs_client */;

CREATE DATABASE /*!32312 IF NOT EXISTS*/ `old` /*!40100 DEFAULT CHARACTER SET utf8mb3 */ /*!80016 DEFAULT ENCRYPTION='N' */;

USE `old`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `t` (
  `n` int DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `t` VALUES (1),(2);
