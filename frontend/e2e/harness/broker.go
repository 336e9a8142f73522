package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"strings"

	"github.com/tidwall/gjson"
	"google.golang.org/grpc"

	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/endpoint"
)

// StartBroker runs `devrunner broker` and waits until it listens.
func (h *Host) StartBroker(flags ...string) {
	h.t.Helper()
	h.Broker = h.Start(h.Command("devrunner", append([]string{"broker"}, flags...)...))
	// The socket would not tell: a child that a killed broker had just forked keeps it open for a moment.
	Eventually(h.t, "the broker serves", func() bool { return strings.Contains(h.Broker.Stderr(), `"serving"`) || h.Broker.Exited() })
	if h.Broker.Exited() {
		h.t.Fatalf("the broker did not start: %s", h.Broker.Stderr())
	}
}

// StopBroker stops the broker gracefully.
func (h *Host) StopBroker() { h.Broker.Stop() }

// KillBroker ends the broker as kill -9 does.
func (h *Host) KillBroker() { h.Broker.Kill() }

// RestartBroker stops the broker, if it still runs, and starts another.
func (h *Host) RestartBroker() {
	h.t.Helper()
	h.StopBroker()
	h.StartBroker()
}

// BrokerListens reports whether any broker has the host's socket open.
func (h *Host) BrokerListens() bool {
	conn, err := net.Dial("unix", h.Paths.Socket)
	return err == nil && conn.Close() == nil
}

// stopOnDemandBroker stops a broker that one of the owner's commands started.
func (h *Host) stopOnDemandBroker() {
	if h.BrokerListens() {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		conn := h.OwnerConn()
		_, _ = pb.NewAdminServiceClient(conn).Shutdown(ctx, &pb.ShutdownRequest{})
		_ = conn.Close()
	}
}

// Conn connects straight to one of the broker's sockets, with any credential.
func (h *Host) Conn(socket, credential string) *grpc.ClientConn {
	h.t.Helper()
	conn, err := endpoint.Dial(socket, credential)
	must(h.t, err)
	h.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// OwnerConn connects with the owner's credential.
func (h *Host) OwnerConn() *grpc.ClientConn {
	return h.Conn(h.Paths.Socket, h.Secret(h.Paths.OwnerCredential()))
}

// ToolConn connects with a frontend's credential.
func (h *Host) ToolConn() *grpc.ClientConn {
	return h.Conn(h.Paths.Socket, h.Secret(h.Paths.ToolCredential()))
}

// Secret returns a credential or token, such as the one at Paths.HTTPToken.
func (h *Host) Secret(path string) string {
	h.t.Helper()
	secret, err := endpoint.Secret(path)
	must(h.t, err)
	return secret
}

// Audit returns the lines of the audit log: all of them, or those of the named tool.
func (h *Host) Audit(tool string) []gjson.Result {
	h.t.Helper()
	content, err := os.ReadFile(h.Paths.AuditLog())
	if !errors.Is(err, fs.ErrNotExist) {
		must(h.t, err)
	}
	var lines []gjson.Result
	for line := range strings.Lines(string(content)) {
		// A line without its end is still being written.
		if !strings.HasSuffix(line, "\n") {
			break
		}
		if !gjson.Valid(line) {
			h.t.Errorf("the audit log has a line that is not JSON: %q", line)
		}
		if entry := gjson.Parse(line); tool == "" || entry.Get("tool").Str == tool {
			lines = append(lines, entry)
		}
	}
	return lines
}

// Grant is an open grant, as `devrunner serve` holds one. It ends with the test or the broker.
type Grant struct {
	ID, Socket, Credential string

	host        *Host
	isWorkspace bool
}

// Workspace grants a folder, to be edited in place with the workspace tools.
func (h *Host) Workspace(folder string) *Grant {
	h.t.Helper()
	return h.Grant(&pb.Grant{Folder: folder})
}

// Grant opens a grant with any terms but its id.
func (h *Host) Grant(terms *pb.Grant) *Grant {
	h.t.Helper()
	terms.Id = strings.ToLower(rand.Text()[:8])
	grant := &Grant{ID: terms.GetId(), Credential: rand.Text(), host: h, isWorkspace: terms.GetFolder() != ""}
	stream, err := pb.NewAdminServiceClient(h.OwnerConn()).OpenGrant(context.Background(), &pb.OpenGrantRequest{Grant: terms, Credential: grant.Credential})
	must(h.t, err)
	opened, err := stream.Recv()
	must(h.t, err)
	grant.Socket = opened.GetSocket()
	return grant
}

// Command prepares a frontend that serves the grant.
func (g *Grant) Command(flags ...string) *exec.Cmd {
	command := g.host.Command("devrunner-mcp", append([]string{"--socket", g.Socket}, flags...)...)
	if g.isWorkspace {
		command.Args = append(command.Args, "--workspace-tools")
	}
	command.Env = append(command.Env, endpoint.GrantVariable+"="+g.Credential)
	return command
}

// Stdio starts a frontend that serves the grant over stdio.
func (g *Grant) Stdio() *Client {
	g.host.t.Helper()
	return g.host.StdioCommand(g.Command()).Initialize()
}

// HTTP starts a frontend that serves the grant over HTTP.
func (g *Grant) HTTP() *Client {
	g.host.t.Helper()
	return g.host.HTTPCommand(g.Command("--http", anyLoopbackPort)).Initialize()
}
