package bridge

import (
	"encoding/json"

	"github.com/mark3labs/mcp-go/mcp"
)

// MayWait reports whether the answer depends on the broker, and so is worth a goroutine of its own.
func (e *Exchange) MayWait() bool {
	return e.message.Method() == string(mcp.MethodToolsCall) && !e.isOverload
}

// Answer takes the exchange to its end, where no transport of mcp-go does. It calls send with the reply, if there is one.
func (e *Exchange) Answer(send func(line []byte)) {
	defer e.End()
	ctx := e.Context
	var session acknowledger
	if e.message.Method() == string(mcp.MethodSubscriptionsListen) {
		session = make(acknowledger, 1)
		ctx = e.bridge.Server.WithContext(ctx, session)
	}
	response := e.bridge.Server.HandleMessage(ctx, e.message.Envelope())
	if response == nil || e.wasCancelled() {
		return
	}
	if len(session) > 0 {
		e.Notify(encodeLine(<-session))
	}
	if reply, err := json.Marshal(response); err == nil {
		e.Complete(reply, send)
	}
}

// acknowledger is the session that mcp-go needs to acknowledge a subscription.
// Nothing here ever changes, so the subscription then ends at once.
type acknowledger chan mcp.JSONRPCNotification

func (acknowledger) Initialize()                                           {}
func (acknowledger) Initialized() bool                                     { return true }
func (acknowledger) SessionID() string                                     { return "" }
func (a acknowledger) NotificationChannel() chan<- mcp.JSONRPCNotification { return a }
