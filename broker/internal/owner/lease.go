package owner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc"

	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/endpoint"
)

const (
	// firstRenewalDelay gives a service manager the first chance to restart its broker.
	firstRenewalDelay = 200 * time.Millisecond
	maxRenewalDelay   = 5 * time.Second
)

// lease holds a grant open across restarts of the broker. It renews the latest
// terms, so a switch to read-only is not undone by a restart.
type lease struct {
	paths      endpoint.Paths
	terms      *pb.Grant
	credential string
	log        io.Writer

	socket  string
	conn    *grpc.ClientConn
	updates pb.AdminService_OpenGrantClient
}

func (l *lease) open(ctx context.Context) (err error) {
	if l.conn, err = Connect(ctx, l.paths); err != nil {
		return err
	}
	l.updates, err = pb.NewAdminServiceClient(l.conn).OpenGrant(ctx, &pb.OpenGrantRequest{Grant: l.terms, Credential: l.credential})
	if err == nil {
		err = l.receive()
	}
	if err != nil {
		_ = l.conn.Close()
	}
	return err
}

func (l *lease) receive() error {
	update, err := l.updates.Recv()
	if errors.Is(err, io.EOF) {
		return errors.New("the broker stopped")
	}
	if err == nil {
		l.terms, l.socket = update.GetGrant(), update.GetSocket()
	}
	return err
}

// keep follows an open grant and renews it until ctx ends.
func (l *lease) keep(ctx context.Context) {
	for ctx.Err() == nil {
		if l.receive() != nil {
			_ = l.conn.Close()
			l.renew(ctx)
		}
	}
	_ = l.conn.Close()
}

func (l *lease) renew(ctx context.Context) {
	for delay := firstRenewalDelay; ; delay = min(2*delay, maxRenewalDelay) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		err := l.open(ctx)
		if err == nil {
			_, _ = fmt.Fprintln(l.log, "devrunner: the broker restarted; serving again")
			return
		}
		if ctx.Err() == nil && delay < maxRenewalDelay {
			_, _ = fmt.Fprintf(l.log, "devrunner: not serving, and trying again: %q\n", err)
		}
	}
}
