package agent

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// errBroken says that an agent could not be reached, or went away.
var errBroken = errors.New("no connection to its agent")

// call is a request that an agent is working on.
type call struct {
	conn    *tls.Conn
	decoder *json.Decoder
}

func dial(ctx context.Context, config *tls.Config, address string, req request) (*call, error) {
	// A machine that loses power closes nothing, so probes must find that out.
	probes := net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 10}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: greetingTimeout, KeepAliveConfig: probes}, Config: config}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err == nil {
		if err = json.NewEncoder(conn).Encode(req); err != nil {
			conn.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errBroken, err)
	}
	return &call{conn.(*tls.Conn), json.NewDecoder(conn)}, nil
}

// outcome copies output until the agent is done, and returns the request's error.
func (c *call) outcome(output io.Writer) error {
	for {
		var r reply
		switch err := c.decoder.Decode(&r); {
		case err != nil:
			return fmt.Errorf("%w: %w", errBroken, err)
		case r.Error != "":
			return errors.New(r.Error)
		case r.Done:
			return nil
		}
		_, _ = output.Write(r.Output) // a log that cannot be written must not stall the program
	}
}

// stop asks for the program's end. Its last output still arrives.
func (c *call) stop() {
	_ = c.conn.CloseWrite() // an error means that the agent is gone, which outcome reports
}
