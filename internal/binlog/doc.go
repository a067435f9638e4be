// Package binlog turns the bytes of a binlog into transactions. The pipeline and package inspect both read through it.
// It runs no SQL and opens no connection: package remote fetches the events of a live server.
//
// A File or a remote.Stream yields raw events, and a Reader groups them into transactions.
// Row images stay the bytes that the server wrote, and a value is decoded only when it is asked for.
//
// The events are decoded here, and not by go-mysql's parser, for three reasons. That parser allocates every event and
// boxes every value, while the pipeline mostly passes row images on unchanged. It inflates a compressed transaction
// whole, so its memory has no bound. And it leaves undecoded some things that a replica must act on:
// XA, incidents, and the session settings of a statement.
package binlog
