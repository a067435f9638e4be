package main

import "github.com/alecthomas/kingpin/v2"

func addPipeline(*kingpin.Application, commands) {}
