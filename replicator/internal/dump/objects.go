package dump

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// Objects returns the tables, views and stored programs that a dump creates. It reads all of mysqldump's file,
// and only the schema files in mydumper's directory.
func Objects(ctx context.Context, path string) ([]ddl.Object, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return objectsInFile(ctx, path, "")
	}
	files, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var all []ddl.Object
	for _, file := range files {
		match := schemaFile.FindStringSubmatch(file.Name())
		if match == nil {
			continue
		}
		objects, err := objectsInFile(ctx, filepath.Join(path, file.Name()), match[1])
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

var (
	// schemaFile matches names such as shop.orders-schema.sql.gz and shop-schema-post.sql, and captures the database.
	schemaFile = regexp.MustCompile(`^([^.]+?)(?:\..+)?-schema(?:-\w+)?\.sql`)
	// headerLine names the database in the dump of a single one, which has no USE.
	headerLine = regexp.MustCompile(`^-- Host: .* Database: (.+)`)
	useLine    = regexp.MustCompile("^USE `(.+)`;")
	createLine = regexp.MustCompile(`^(?:/\*!\d+ )?CREATE\b`)
)

func objectsInFile(ctx context.Context, path, database string) ([]ddl.Object, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, done, err := decode(file)
	if err != nil {
		return nil, err
	}
	defer done()
	finder := objectFinder{database: database}
	for ctx.Err() == nil {
		line, err := text.ReadSlice('\n')
		finder.readLine(bytes.TrimRight(line, "\r\n"))
		for errors.Is(err, bufio.ErrBufferFull) { // The rest of a long INSERT is skipped.
			_, err = text.ReadSlice('\n')
		}
		if errors.Is(err, io.EOF) {
			return finder.objects, nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// objectFinder collects the objects in the lines of one file.
type objectFinder struct {
	database string
	// inProgram says that a stored program has begun. Its body can hold CREATE statements, which the dump does not run.
	inProgram bool
	objects   []ddl.Object
}

func (f *objectFinder) readLine(line []byte) {
	if f.inProgram {
		// mysqldump ends a program with a DELIMITER. mydumper has none, and restores the session's settings.
		f.inProgram = !bytes.HasPrefix(line, []byte("DELIMITER ")) && !bytes.HasPrefix(line, []byte("SET character_set_client"))
		return
	}
	if createLine.Match(line) {
		f.readCreate(string(line))
		return
	}
	for _, names := range []*regexp.Regexp{headerLine, useLine} {
		match := names.FindSubmatch(line)
		if match != nil {
			f.database = strings.ReplaceAll(string(match[1]), "``", "`")
		}
	}
}

// readCreate reads the first line of a CREATE statement, which is enough to name its object.
func (f *objectFinder) readCreate(line string) {
	for _, e := range ddl.Parse(line, f.database, ddl.Dialect{}).Effects() {
		if e.Action == ddl.Creates {
			f.objects = append(f.objects, e.Object)
			f.inProgram = e.Type != ddl.DatabaseObject && e.Type != ddl.TableObject && e.Type != ddl.ViewObject
		}
	}
}
