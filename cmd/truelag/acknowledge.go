package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/alecthomas/kingpin/v2"
	"github.com/rs/zerolog"

	"github.com/truelag/truelag/exporter/web"
)

func addAcknowledge(app *kingpin.Application, all commands) {
	cmd := app.Command("acknowledge", "Clear a server's removed channel, lost transactions or divergence. The exporter needs --web.enable-admin-api.")
	name := cmd.Arg("server", "TOPOLOGY/SERVER.").Required().String()
	client := addURLFlag(cmd)
	all[cmd.FullCommand()] = func(ctx context.Context, _ zerolog.Logger) error {
		return acknowledge(ctx, *client, strings.TrimSpace(*name))
	}
}

func splitServerName(name string) (topology, server string, err error) {
	topology, server, _ = strings.Cut(strings.TrimSpace(name), "/")
	if topology == "" || server == "" {
		return "", "", usagef("name the server as TOPOLOGY/SERVER, not as %.100q", name)
	}
	return topology, server, nil
}

func acknowledge(ctx context.Context, e exporterClient, name string) error {
	topology, server, err := splitServerName(name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	path := web.AcknowledgePath(url.PathEscape(topology), url.PathEscape(server))
	body, err := e.call(ctx, http.MethodPost, path, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	var reply web.AcknowledgeReply
	if err := json.NewDecoder(body).Decode(&reply); err != nil {
		return fmt.Errorf("cannot read the exporter's reply: %w", err)
	}
	switch {
	case reply.Error != "":
		return errors.New(reply.Error)
	case len(reply.Cleared) == 0:
		return fmt.Errorf("%s has no fault that can be acknowledged; `truelag doctor` says what is wrong with it", name)
	}
	fmt.Printf("%s: cleared %s\n", printable(name), printable(strings.Join(reply.Cleared, ", and ")))
	return nil
}
