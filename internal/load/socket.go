package load

import "net"

// socket is a TCP connection that knows when its bytes arrived. One goroutine
// at a time reads, writes and closes it.
type socket interface {
	net.Conn
	// lastArrival points to a value that each Read updates.
	lastArrival() *arrival
	// interrupt makes reads and writes fail from now on. Any goroutine may call it.
	interrupt()
	// hungUp reports that the peer is known to have closed the connection.
	hungUp() bool
}
