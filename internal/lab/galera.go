package lab

import (
	"fmt"
	"os"
	"path/filepath"
)

// emptyTransfer is a state transfer for a node that starts from a copy of the donor's files. It sends only the position.
const emptyTransfer = `#!/bin/sh
while [ $# -gt 0 ]; do
  case $1 in --role) role=$2 ;; --address) address=$2 ;; --datadir) datadir=$2 ;; --gtid) gtid=$2 ;; esac
  shift
done
if [ "$role" = joiner ]; then
  mkfifo "$datadir/position"
  echo "ready $datadir/position"
  cat "$datadir/position"
  rm "$datadir/position"
else
  echo "$gtid 0" >"$address"
  echo "done $gtid"
fi
`

// StartGalera forms a cluster of empty MariaDB nodes, which share one server_id as is usual.
func StartGalera(t T, size int) []*Server {
	t.Helper()
	script := WriteFile(t, "wsrep_sst_empty", emptyTransfer)
	Must(t, os.Chmod(script, 0o700))
	nodes := make([]*Server, size)
	seed := "" // The first node has no address to join, and so starts the cluster.
	for i := range nodes {
		listen := FreeAddress(t)
		nodes[i] = Prepare(t, MariaDB,
			"--wsrep-on=ON", "--wsrep-provider="+DebianFile(t, "usr/lib/galera/libgalera_smm.so"), "--innodb-autoinc-lock-mode=2",
			"--wsrep-cluster-address=gcomm://"+seed, "--wsrep-node-address="+listen, "--wsrep-sst-method=empty",
			fmt.Sprintf("--wsrep-provider-options=gmcast.listen_addr=tcp://%s;ist.recv_addr=%s;gcache.size=8M", listen, FreeAddress(t)))
		node := nodes[i]
		node.Env = append(node.Env, "PATH="+filepath.Dir(script)+":"+os.Getenv("PATH"))
		if i > 0 {
			Must(t, os.RemoveAll(node.DataDir))
			Must(t, os.CopyFS(node.DataDir, os.DirFS(nodes[0].backupDir())))
		}
		node.Launch(fmt.Sprint("--server-id=", nodes[0].ID))
		node.Await()
		node.awaitCluster()
		if i == 0 {
			seed = listen
			node.Exec("CREATE DATABASE joined") // After a write, the node's files hold the cluster's position.
			node.Backup()
			node.awaitCluster()
		}
	}
	return nodes
}

// RejoinByStateTransfer starts a node that has been shut down, without the position that would let it fetch only what it has missed.
// The transfer sends no rows, so the node must not be asked for any that were written since.
func (s *Server) RejoinByStateTransfer() {
	s.t.Helper()
	s.startWithoutPosition()
}

// StartNewCluster starts a node that has been shut down as the only one of a cluster with another UUID.
func (s *Server) StartNewCluster() {
	s.t.Helper()
	s.startWithoutPosition("--wsrep-cluster-address=gcomm://")
}

func (s *Server) startWithoutPosition(flags ...string) {
	s.t.Helper()
	Must(s.t, os.Remove(filepath.Join(s.DataDir, "grastate.dat")))
	s.Launch(flags...)
	s.Await()
	s.awaitCluster()
}

func (s *Server) awaitCluster() {
	s.t.Helper()
	Wait(s.t, s.Name()+" to join its cluster", func() bool {
		var name, state string
		// A node drops its clients as it joins.
		err := s.DB.QueryRow("SHOW STATUS LIKE 'wsrep_local_state_comment'").Scan(&name, &state)
		return err == nil && state == "Synced"
	})
}
