package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
)

// my_print_defaults shares its option reader with the mysql client.
func TestValuesAreReadAsMySQLReadsThem(t *testing.T) {
	tool := lab.MySQL57.Tool(t, "my_print_defaults")
	for _, value := range []string{
		`plain`, `"a# ; $ @b"`, `'single "quoted"' # comment`, `un;quoted$@`, `cut#here`, `  spaced  out  `, `" kept "`, `a=b==`,
		`back\slash\d`, `"esc\"aped#"`, `"\\"`, `tab\tbed`, `trailing\`, `"unclosed # x`, `it's # not a comment`, `""`, `"a"b"`, `!bang`, `é€`,
	} {
		path := lab.WriteFile(t, "my.cnf", "[client]\npassword = "+value+"\n")
		printed := lab.Output(t, lab.Command(t, tool, "--defaults-file="+path, "--show", "client"))
		want, _, _ := strings.Cut(strings.TrimPrefix(printed, "--password="), "\n")
		options := clientOptions{}
		require.NoError(t, options.read(path, 0))
		assert.Equal(t, want, options["password"], value)
	}
}

func TestOptionNamesAreReadAsTheClientsReadThem(t *testing.T) {
	for lines, want := range map[string]clientOptions{
		"us=u\npass=p\nho=h\npor=1\nsock=/s\nprot=tcp":  {"user": "u", "password": "p", "host": "h", "port": "1", "socket": "/s", "protocol": "tcp"},
		"password=old\nloose_passw=new":                 {"password": "new"},
		"password=p\nskip-password":                     {"password": ""},
		"user=u\npassword=p\npassword":                  {"user": "u"},
		"skip-ssl\nssl":                                 {"ssl": ""},
		"ssl\ndisable-ssl":                              {"ssl": "false"},
		"user\u00a0=\u00a0u":                            {"user": "u"},
		"enable-ssl":                                    {"ssl": "true"},
		"ssl-verify\nskip-ssl-verify-server-cert":       {"ssl-verify-server-cert": "false"},
		"ssl-ca=a\nssl-cap=b\nssl-cipher=c":             {"ssl-ca": "a", "ssl-capath": "b", "ssl-cipher": "c"},
		"pager=less\npassword2=x\nskip-column-names":    {"pager": "less", "password2": "x", "skip-column-names": "false"},
		"enable_cleartext_plugin":                       {"enable-cleartext-plugin": ""},
		"user=u\n!include /no/such.cnf\npassword=later": {"user": "u", "password": "later", missingInclude: "/no/such.cnf"},
	} {
		options := clientOptions{}
		require.NoError(t, options.parse("[client]\n"+lines, "my.cnf", 0), lines)
		assert.Equal(t, want, options, lines)
	}
}

func TestTheShortestNamesAreThoseOfMariaDBsClient(t *testing.T) {
	client := lab.MariaDB.Tool(t, "mysql")
	for _, option := range clientOptionNames {
		if option.shortest == option.name || option.name == "ssl-mode" || option.name == "enable-cleartext-plugin" {
			continue // it has no short form, or is MySQL's
		}
		says := func(name string) string {
			path := lab.WriteFile(t, "my.cnf", "[client]\n"+name+"=1\n")
			printed, _ := lab.Command(t, client, "--defaults-file="+path, "--version").CombinedOutput()
			return string(printed)
		}
		assert.Contains(t, says(option.shortest), "full name '"+option.name+"'")
		assert.NotContains(t, says(option.shortest[:len(option.shortest)-1]), "full name '"+option.name+"'")
	}
}

func TestTheCleartextPluginIsEnabledByAKeyOrAnOptionFile(t *testing.T) {
	for _, c := range []struct {
		keys, option string
		want         bool
	}{
		{"", "", false},
		{"enable_cleartext_plugin: true", "", true},
		{"", "enable-cleartext-plugin", true},
		{"", "enable-cleartext-plugin=OFF", false},
		{"enable_cleartext_plugin: false", "enable-cleartext-plugin", false},
	} {
		config := "topologies: [{name: shop, my_cnf: my.cnf, servers: [{address: db1, " + c.keys + "}]}]"
		options, err := loadWith(t, config, "my.cnf", "[client]\nuser=u\n"+c.option)
		require.NoError(t, err)
		assert.Equal(t, c.want, options[0].Servers[0].Cleartext, c)
	}
}

func FuzzOptionLine(f *testing.F) {
	f.Add("loose-skip-pass = 'x'")
	f.Fuzz(func(t *testing.T, line string) {
		if err := (clientOptions{}).set(line + "=planted"); err != nil {
			require.NotContains(t, err.Error(), "planted")
		}
	})
}
