package console

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAnExposedLinkSignsInNoOtherUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make a socket of another user")
	}
	var s sessions
	server := httptest.NewServer(http.HandlerFunc(s.open))
	defer server.Close()
	const nobody = 65534
	for uid, want := range map[int]int{0: http.StatusOK, nobody: http.StatusUnauthorized} {
		// A socket belongs to the file-system uid of the thread that makes it.
		runtime.LockOSThread()
		_ = unix.Setfsuid(uid)
		conn, err := net.Dial("tcp4", server.Listener.Addr().String())
		_ = unix.Setfsuid(0)
		runtime.UnlockOSThread()
		if err != nil {
			t.Fatal(err)
		}
		_, _ = fmt.Fprintf(conn, "POST / HTTP/1.0\r\nAuthorization: Bearer %s\r\n\r\n", s.issue(true))
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		if response.StatusCode != want {
			t.Errorf("uid %d: status %d, want %d", uid, response.StatusCode, want)
		}
		_, _ = response.Body.Close(), conn.Close()
	}
}
