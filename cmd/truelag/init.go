package main

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kingpin/v2"
	"github.com/rs/zerolog"

	"github.com/truelag/truelag/exporter/config"
	"github.com/truelag/truelag/exporter/discovery"
	"github.com/truelag/truelag/internal/quote"
)

func addInit(app *kingpin.Application, all commands) {
	cmd := app.Command("init", "Find a server's sources and replicas, and print a config with the least GRANTs. It writes nothing.")
	var flags config.Flags
	addServerFlags(cmd, &flags, "Any server of the topology. The servers that it names are tried with the same login.")
	all[cmd.FullCommand()] = func(ctx context.Context, _ zerolog.Logger) error {
		o, err := topologyFromFlags(flags)
		if err != nil {
			return err
		}
		found, err := discovery.Survey(ctx, o.Servers)
		if err != nil {
			return err
		}
		fmt.Print(starterConfig(found))
		if !isTerminal(os.Stdout) {
			// The output goes to a file, where the user may never read the comments that say this.
			for _, gap := range discoveryWarnings(found) {
				fmt.Fprintln(os.Stderr, gap)
			}
		}
		return nil
	}
}

// datingOffer is not indented as the other SQL is, so that it is not run along with that by mistake.
const datingOffer = `# Optional, and recommended: GRANT REPLICATION SLAVE ON *.* TO %s;
# With it, truelag can tell the lag of a replica that fell behind before truelag started. It reads commit times from the binlog.
# The grant lets the account read the whole binlog, which holds every changed row and statement. truelag keeps none of those.
`

// starterConfig returns a config with the SQL in its comments, so that the whole output can be saved as it is.
func starterConfig(found discovery.Result) string {
	var b strings.Builder
	b.WriteString("# Create the account on the origin, from where it replicates. Narrow '%' to truelag's host.\n")
	account := quote.Account("truelag", "%")
	serversBySQL := map[string][]string{}
	for _, s := range found.Servers {
		sql := "#   CREATE USER " + account + " IDENTIFIED BY 'choose a password';\n"
		for _, grant := range s.Info.GrantSQL(account, s.Actions...) {
			sql += "#   " + grant + "\n"
		}
		serversBySQL[sql] = append(serversBySQL[sql], fmt.Sprintf("%s (%s %s)", printable(s.Address), s.Info.Flavor, s.Info.Version))
	}
	for _, sql := range slices.Sorted(maps.Keys(serversBySQL)) {
		fmt.Fprintf(&b, "# For %s:\n%s", strings.Join(serversBySQL[sql], ", "), sql)
	}
	fmt.Fprintf(&b, datingOffer, account)
	fmt.Fprintf(&b, "topologies:\n  - name: default\n    user: truelag\n    password_env: %s\n    servers:\n", config.PasswordEnv)
	for _, s := range found.Servers {
		fmt.Fprintf(&b, "      - {name: %s, address: %s}\n", strconv.Quote(shortName(s.Address, found)), strconv.Quote(s.Address))
	}
	for _, gap := range discoveryWarnings(found) {
		fmt.Fprintf(&b, "      # %s\n", gap)
	}
	fmt.Fprintf(&b, "    # To name the tables behind lag, set inspect: true, and GRANT REPLICATION SLAVE, REFERENCES ON *.* TO %s.\n", account)
	return b.String()
}

// discoveryWarnings returns one line for each reason why the list of servers may be incomplete.
func discoveryWarnings(found discovery.Result) (lines []string) {
	for _, missed := range found.Unreached {
		lines = append(lines, "not reached: "+printable(missed.Error()))
	}
	for _, unseen := range found.Unseen {
		lines = append(lines, "not seen: "+printable(unseen))
	}
	return append(lines, "A source does not list a replica that is stopped or disconnected. Add any that is missing, or give it as another --server.")
}

// shortName returns the host without the port, unless another server has the same host.
func shortName(address string, found discovery.Result) string {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return address
	}
	for _, other := range found.Servers {
		otherHost, _, _ := net.SplitHostPort(other.Address)
		if otherHost == host && other.Address != address {
			return address
		}
	}
	return host
}
