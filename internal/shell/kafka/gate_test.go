package kafka

import (
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestLargeResponsesAreReadOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := NewGate()
		var begun atomic.Int32
		// respond sends a small response, and then the size of another.
		respond := func(size int) (broker, client net.Conn) {
			broker, client = net.Pipe()
			client = gate.guard(client)
			go func() { _, _ = broker.Write(binary.BigEndian.AppendUint32([]byte{0, 0, 0, 1, 9}, uint32(size))) }()
			go func() {
				if _, err := io.ReadFull(client, make([]byte, 9)); err == nil {
					begun.Add(1)
					_, _ = io.Copy(io.Discard, client)
				}
			}()
			t.Cleanup(func() { client.Close() })
			return broker, client
		}
		expect := func(want int32) {
			t.Helper()
			synctest.Wait()
			if begun.Load() != want {
				t.Fatalf("%d responses have begun, want %d", begun.Load(), want)
			}
		}
		first, _ := respond(9 << 20)
		expect(1)
		_, second := respond(9 << 20)
		expect(1)
		respond(1 << 20)
		respond(freeBytes)
		expect(2)
		_, _ = first.Write(make([]byte, 9<<20))
		expect(3)
		second.Close()
		expect(4)
	})
}
