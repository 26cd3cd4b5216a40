package load

import (
	"net"
	"testing"
	"time"

	"infersweep/internal/testenv"
)

func TestArrivalIsTheKernelsTimeNotTheReads(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := connect(t, Server{URL: "http://" + listener.Addr().String()}).dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.close()
	peer, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer peer.Close()

	// The kernel starts stamping a moment after it is first asked to.
	for range 100 {
		before := now()
		if _, err := peer.Write([]byte("x")); err != nil {
			t.Fatal(err)
		}
		time.Sleep(20 * time.Millisecond) // the lateness under test
		late := now()
		if _, err := conn.in.ReadByte(); err != nil {
			t.Fatal(err)
		}
		if a := conn.socket.lastArrival(); a.stamped {
			if a.at < before-stepTolerance || a.at >= late || a.read < late {
				t.Errorf("written after %v and read after %v, but the arrival is %+v", before, late, *a)
			}
			return
		}
	}
	testenv.Missing(t, "needs a kernel that stamps received TCP segments")
}
