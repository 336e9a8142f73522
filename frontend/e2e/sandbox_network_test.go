package e2e

import (
	"fmt"
	"net"
	"runtime"
	"strings"
	"testing"

	"devrunner/frontend/e2e/harness"
)

// sandboxDialer prints what a server says. With no address, it is its own server.
const sandboxDialer = `const net = require("net"), [kind, address] = process.argv.slice(2);
const dial = (to) => net.connect(to).on("data", (data) => { console.log(String(data)); process.exit(0); });
const serve = (at) => { const s = net.createServer((c) => c.end("own")).listen(at, () => dial(at.path ? at : { ...at, port: s.address().port })); };
if (kind === "tcp") address ? dial({ host: "127.0.0.1", port: +address }) : serve({ host: "127.0.0.1", port: 0 });
else address ? dial({ path: address }) : serve({ path: process.env.TMPDIR + "/s" });
`

func greetOn(t *testing.T, network, address string) net.Addr {
	t.Helper()
	listener, err := net.Listen(network, address)
	mustSucceed(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = conn.Write([]byte("host"))
			_ = conn.Close()
		}
	}()
	return listener.Addr()
}

func TestSandboxReachesTheHostsLoopbackOnlyByGrant(t *testing.T) {
	harness.Need(t, "node")
	h := sandboxHost(t)
	s := sandboxedApp(t, h, harness.Files{"dial.js": sandboxDialer})
	dialHost := fmt.Sprint("node dial.js tcp ", greetOn(t, "tcp", "127.0.0.1:0").(*net.TCPAddr).Port)
	refused := s.run(dialHost)
	if refused.Int("exitCode") == 0 {
		t.Errorf("the host's port was reached: %s", refused.Raw)
	}
	wantHint(t, refused, "devrunner allow app loopback")
	if own := s.run("node dial.js tcp"); (own.Str("stdout") == "own\n") != (runtime.GOOS == "linux") {
		t.Errorf("serving itself without the grant gave %s", own.Raw)
	}

	h.Owner("allow", "app", "loopback")
	if stdout := s.works(dialHost + " && node dial.js tcp"); stdout != "host\nown\n" {
		t.Errorf("got %q", stdout)
	}
	if runtime.GOOS == "linux" {
		if routes := s.works("tail -n +2 /proc/net/route; ls /proc/self/fd"); strings.Join(strings.Fields(routes), " ") != "0 1 2 3" {
			t.Errorf("the grant left routes or descriptors: %q", routes)
		}
	}
}

func TestSandboxReachesNoSocketButItsOwn(t *testing.T) {
	harness.Need(t, "node")
	h := sandboxHost(t)
	s := sandboxedWorkspace(t, h, h.Folder("app", harness.Files{"dial.js": sandboxDialer}))
	sockets := []string{h.Paths.Socket, greetOn(t, "unix", h.Dir+"/bus").String(), greetOn(t, "unix", s.Path("server.sock")).String()}
	for _, socket := range sockets {
		s.refuses("node dial.js unix " + socket)
	}
	if stdout := s.works("node dial.js unix"); stdout != "own\n" {
		t.Errorf("got %q", stdout)
	}
}
