package dump

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func objectNames(t *testing.T, path string) (names []string) {
	objects, err := Objects(t.Context(), path)
	require.NoError(t, err)
	for _, o := range objects {
		names = append(names, string(o.Type)+" "+o.String())
	}
	return names
}

// writeFiles writes files into a new directory. A ~ in them stands for a backtick.
func writeFiles(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(text, "~", "`")), 0o600))
	}
	return dir
}

func TestObjectsOfMysqldump(t *testing.T) {
	text := `-- Host: 127.0.0.1    Database: shop
CREATE TABLE ~orders~ (
INSERT INTO ~orders~ VALUES ('` + strings.Repeat("x", 3<<20) + `');
DELIMITER ;;
/*!50003 CREATE*/ /*!50017 DEFINER=~root~@~%~*/ /*!50003 TRIGGER g AFTER INSERT ON orders FOR EACH ROW DO 1 */;;
DELIMITER ;
USE ~a~~b~;
/*!50001 CREATE VIEW ~v~ AS SELECT
DELIMITER ;;
CREATE DEFINER=~root~@~%~ PROCEDURE ~p~()
BEGIN
CREATE TABLE not_dumped (n INT);
END ;;
DELIMITER ;
DELIMITER ;;
/*!50106 CREATE*/ /*!50117 DEFINER=~root~@~%~*/ /*!50106 EVENT ~e~ ON SCHEDULE EVERY 1 DAY DO DO 1 */ ;;
DELIMITER ;`
	want := []string{"TABLE shop.orders", "TRIGGER shop.g", "VIEW a`b.v", "PROCEDURE a`b.p", "EVENT a`b.e"}
	for _, lineEnd := range []string{"\n", "\r\n"} {
		dir := writeFiles(t, map[string]string{"dump.sql": strings.ReplaceAll(text, "\n", lineEnd)})
		assert.Equal(t, want, objectNames(t, filepath.Join(dir, "dump.sql")))
	}
}

func TestObjectsOfMydumper(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"my-shop.orders-schema.sql": "CREATE TABLE ~orders~ (\n",
		"my-shop.orders.00000.sql":  "CREATE TABLE not_read (n INT);\n",
		"my-shop.v-schema-view.sql": "CREATE ALGORITHM=UNDEFINED DEFINER=~root~@~%~ SQL SECURITY DEFINER VIEW ~v~ AS select 1;\n",
		"my-shop-schema-post.sql": "CREATE DEFINER=~root~@~%~ FUNCTION ~f~() RETURNS int\nRETURN 1;\nSET character_set_client = @PREV_CHARACTER_SET_CLIENT;\n" +
			"CREATE DEFINER=~root~@~%~ PROCEDURE ~p~()\nDO 1;\n",
	})
	assert.ElementsMatch(t, []string{"TABLE my-shop.orders", "VIEW my-shop.v", "FUNCTION my-shop.f", "PROCEDURE my-shop.p"}, objectNames(t, dir))
}
