package console

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// OpenBrowser shows the page in the default browser. It may not return until that browser ends.
func (c *Console) OpenBrowser() error {
	opener := exec.Command("xdg-open", c.link(c.sessions.issue(true)))
	// Ctrl-C in the console's terminal must not end the browser.
	opener.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return opener.Run()
}

// isFromThisUser asks the kernel who owns the other end of a loopback connection.
func isFromThisUser(r *http.Request) bool {
	const established = "01"
	server, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	client, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return false
	}
	from, to := kernelAddress(client), kernelAddress(server.AddrPort())
	sockets, _ := os.ReadFile("/proc/net/tcp")
	for line := range strings.Lines(string(sockets)) {
		if fields := strings.Fields(line); len(fields) > 7 && fields[1] == from && fields[2] == to && fields[3] == established {
			return fields[7] == strconv.Itoa(os.Geteuid())
		}
	}
	return false
}

func kernelAddress(address netip.AddrPort) string {
	return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(address.Addr().Unmap().AsSlice()), address.Port())
}
