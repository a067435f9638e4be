package main

import "github.com/alecthomas/kingpin/v2"

func addBinlog(*kingpin.Application, commands) {}
