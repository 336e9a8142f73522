package bridge

import (
	"context"
	"errors"
	"io"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"devrunner/proto/catalog"
	"devrunner/proto/endpoint"
	"devrunner/proto/fault"
)

const brokerUnavailable = "BROKER_UNAVAILABLE"

var errOutcomeUnknown = fault.Unavailable(brokerUnavailable, "The devrunner broker stopped during the call, which may or may not have taken effect.").
	Then("Once the broker is back (the owner can start it with `devrunner broker`), check before you repeat the call.")

// link reaches the broker. It drops a connection that failed rather than leave
// it to gRPC's back-off, so that nothing runs while the broker is down and the
// first call after its return gets through.
type link struct {
	socket     string
	credential string

	mutex   sync.Mutex
	current *connection
}

type connection struct {
	*grpc.ClientConn
	// users keeps a dropped connection open for the calls that a stopping broker is still finishing.
	users int
}

// call returns the RPC's result and passes on its progress. It tries a second
// time, on a fresh connection, only where that cannot repeat a change.
func (l *link) call(ctx context.Context, method *catalog.Method, request proto.Message, progress func(string)) (proto.Message, error) {
	response, wasSent, err := l.attempt(ctx, method, request, progress)
	if fault.Is(err, brokerUnavailable) && (!wasSent || method.ReadOnly()) {
		response, wasSent, err = l.attempt(ctx, method, request, progress)
	}
	if fault.Is(err, brokerUnavailable) && wasSent && !method.ReadOnly() {
		return nil, errOutcomeUnknown
	}
	return response, err
}

func (l *link) attempt(ctx context.Context, method *catalog.Method, request proto.Message, progress func(string)) (result proto.Message, wasSent bool, err error) {
	conn, err := l.acquire()
	if err != nil {
		return nil, false, err
	}
	defer func() { l.release(conn, fault.Is(err, brokerUnavailable)) }()

	isStream := method.Descriptor.IsStreamingServer()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: isStream}, method.Path)
	if err != nil {
		return nil, false, err
	}
	// On io.EOF the cause comes from RecvMsg.
	if err := stream.SendMsg(request); err != nil && !errors.Is(err, io.EOF) {
		return nil, true, err
	}
	for {
		response := method.NewResponse()
		if err := stream.RecvMsg(response); errors.Is(err, io.EOF) && result != nil {
			return result, true, nil
		} else if err != nil {
			return nil, true, err
		}
		if !isStream {
			return response, true, nil
		}
		if text, isProgress := catalog.Progress(response); isProgress {
			progress(text)
		} else {
			result = response
		}
	}
}

func (l *link) acquire() (*connection, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.current == nil {
		conn, err := endpoint.Dial(l.socket, l.credential)
		if err != nil {
			return nil, err
		}
		l.current = &connection{ClientConn: conn}
	}
	l.current.users++
	return l.current, nil
}

func (l *link) release(conn *connection, hasFailed bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if hasFailed && l.current == conn {
		l.current = nil
	}
	if conn.users--; conn.users == 0 && l.current != conn {
		_ = conn.Close()
	}
}
