//go:build !linux

package load

import "net"

// poller has nothing to do here: Go's own serves the plain connection.
type poller struct{}

func newPoller() (*poller, error) { return &poller{}, nil }

func (*poller) close() {}

func (*poller) adopt(conn *net.TCPConn) (socket, error) { return &plainSocket{TCPConn: conn}, nil }

// plainSocket takes the time of a read for the time of arrival.
type plainSocket struct {
	*net.TCPConn
	arrival arrival
}

func (s *plainSocket) Read(p []byte) (int, error) {
	n, err := s.TCPConn.Read(p)
	at := now()
	s.arrival = arrival{at: at, earliest: at, read: at}
	return n, err
}

func (s *plainSocket) lastArrival() *arrival { return &s.arrival }
func (s *plainSocket) interrupt()            { _ = s.Close() }
func (s *plainSocket) hungUp() bool          { return false }
