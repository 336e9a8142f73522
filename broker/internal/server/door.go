package server

import (
	"context"
	"crypto/subtle"
	"net"
	"strings"
	"sync"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"devrunner/broker/internal/policy"
	"devrunner/proto/endpoint"
)

// door is a listener with the authority that it confers. It admits only the owner's processes.
type door struct {
	*net.UnixListener
	// identify maps a presented credential to a caller.
	identify func(credential string) policy.Caller
	onChange func(connections int32)

	mutex  sync.Mutex
	open   map[*doorConn]struct{}
	isShut bool
}

type doorConn struct {
	*net.UnixConn
	door *door
}

// doorAddr carries the door through gRPC's peer information, which no client can set.
type doorAddr struct {
	net.Addr
	door *door
}

func (d *door) Accept() (net.Conn, error) {
	for {
		accepted, err := d.AcceptUnix()
		if err != nil {
			return nil, err
		}
		if conn := (&doorConn{UnixConn: accepted, door: d}); peerIsOwner(accepted) && d.track(conn) {
			return conn, nil
		}
		_ = accepted.Close()
	}
}

func (d *door) track(conn *doorConn) bool {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if !d.isShut {
		d.open[conn] = struct{}{}
		d.onChange(1)
	}
	return !d.isShut
}

// shut stops listening and cuts every connection, which cancels their calls.
func (d *door) shut() {
	_ = d.Close()
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.isShut = true
	for conn := range d.open {
		_ = conn.UnixConn.Close()
	}
}

func (c *doorConn) RemoteAddr() net.Addr { return doorAddr{Addr: c.LocalAddr(), door: c.door} }

func (c *doorConn) Close() error {
	c.door.mutex.Lock()
	defer c.door.mutex.Unlock()
	if _, ok := c.door.open[c]; ok {
		delete(c.door.open, c)
		c.door.onChange(-1)
	}
	return c.UnixConn.Close()
}

func callerOf(ctx context.Context) policy.Caller {
	from, _ := peer.FromContext(ctx)
	return from.Addr.(doorAddr).door.identify(strings.TrimPrefix(header(ctx, endpoint.AuthorizationKey), "Bearer "))
}

func header(ctx context.Context, key string) string {
	if values := metadata.ValueFromIncomingContext(ctx, key); len(values) > 0 {
		return values[0]
	}
	return ""
}

func matches(presented, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(presented), []byte(secret)) == 1
}
