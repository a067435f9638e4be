package main

import "github.com/alecthomas/kingpin/v2"

func addDoctor(*kingpin.Application, commands) {}
