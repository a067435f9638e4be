package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/truelag/truelag/exporter/web"
	"github.com/truelag/truelag/internal/lab"
)

// soakFault starts a fault, and returns the function that ends it.
type soakFault func() (repair func())

func needsNoRepair() {}

func pickKey[V any](random *rand.Rand, m map[string]V) string {
	return slices.Sorted(maps.Keys(m))[random.IntN(len(m))]
}

// injectFault lets a random fault last for some seconds, and waits until all has caught up again. It returns the fault's name.
// If truelag may be restarted, that happens in the middle of one fault in four.
func (s *soak) injectFault(mayRestart bool) string {
	victim := pickKey(s.random, s.followers)
	faults := s.faultsOfServers(s.followers[victim])
	maps.Copy(faults, s.faultsOfTruelag())
	name := pickKey(s.random, faults)
	fmt.Printf("%s %s (%s)\n", time.Now().Format(time.TimeOnly), name, victim)

	length := time.Duration(2+s.random.IntN(5)) * time.Second
	repair := faults[name]()
	time.Sleep(time.Duration(s.random.Int64N(int64(time.Second))))
	if mayRestart && s.random.IntN(4) == 0 {
		s.killExporter()
		name += ", and kill -9 of truelag"
	}
	time.Sleep(length)
	repair()
	s.awaitRecovery()
	return name
}

func (s *soak) killExporter() { s.exporter = s.exporter.Restart(s.exporterArgs()...) }

func (s *soak) faultsOfServers(victim *lab.Server) map[string]soakFault {
	startReplica := func() { s.Replica.Replica("START REPLICA") }
	return map[string]soakFault{
		"slow link":   func() func() { s.Link.Slow(lab.LoadBytesPerSecond / 4); return s.Link.Heal },
		"silent link": func() func() { s.Link.Silence(); return s.Link.Heal },
		"cut link":    func() func() { s.Link.Cut(); return func() { s.Link.Heal(); startReplica() } },
		"stop":        func() func() { s.Replica.Replica("STOP REPLICA"); return startReplica },
		"freeze":      func() func() { victim.Freeze(); return victim.Thaw },
		"lock": func() func() {
			session := victim.Session()
			session.Exec("LOCK TABLES lab.account READ")
			return session.Close
		},
		"restart": func() func() {
			isNative := victim == s.Replica || victim == s.leaf
			if isNative {
				victim.Shutdown() // With these settings, a native replica can lose data on kill -9.
			}
			victim.Kill()
			return func() { victim.Restart(fmt.Sprint("--read-only=", isNative)) }
		},
		"big transaction and rotation": func() func() {
			s.Load.Transaction("UPDATE lab.wide SET pad = UUID()")
			s.Source.Exec("FLUSH BINARY LOGS")
			return needsNoRepair
		},
	}
}

// faultsOfTruelag are the things that an operator asks of truelag.
func (s *soak) faultsOfTruelag() map[string]soakFault {
	pipeline := []string{"rows", "sql"}[s.random.IntN(2)]
	maintenance := "/api/v1/maintenance/lab/" + s.leaf.Address
	return map[string]soakFault{
		"pause": func() func() {
			s.post(web.PipelinePath(pipeline, "pause"))
			return func() { s.post(web.PipelinePath(pipeline, "resume")) }
		},
		"recopy": func() func() {
			s.post(web.PipelinePath(pipeline, "recopy") + "?table=" + []string{"lab.wide", "lab.journal", "lab.account"}[s.random.IntN(3)])
			return needsNoRepair
		},
		"backup in maintenance": func() func() {
			s.post(maintenance + "?for=1m&reason=backup")
			s.leaf.Replica("STOP REPLICA")
			return func() {
				s.leaf.Replica("START REPLICA")
				s.post(maintenance + "/end")
			}
		},
		"reload": func() func() {
			lab.Must(s, os.WriteFile(s.configFile, []byte(s.config(1+s.random.IntN(5000))), 0o600))
			s.exporter.Signal(syscall.SIGHUP)
			return needsNoRepair
		},
	}
}

func (s *soak) post(path string) {
	status, body, err := lab.Request(http.MethodPost, s.url+path, nil)
	if status != http.StatusOK {
		s.Fatalf("POST %s: %d %v %s", path, status, err, body)
	}
}
