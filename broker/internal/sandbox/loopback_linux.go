package sandbox

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/netutil"
	"golang.org/x/sys/unix"
)

// The sandbox keeps its own network even under the loopback grant, or the grant would open every address.
// The broker's program runs first in there, listens where the host's services do, and hands
// the listeners out. The broker then carries each connection across.
const (
	listenArgument = "--listen-for-broker"
	programFD      = 5
	handoverFD     = 6
	// maxForwards is what one message can hand over.
	maxForwards         = 250
	maxConnectionsEach  = 128
	procListeningStatus = "0A"
)

func init() {
	if len(os.Args) > 1 && os.Args[1] == listenArgument {
		os.Exit(listenForBroker(os.Args[2:]))
	}
}

func listenForBroker(addresses []string) int {
	var files []*os.File
	var descriptors []int
	for _, address := range addresses {
		// A port below 1024, or an address family that the machine lacks, is left out.
		if listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address))); err == nil {
			if file, err := listener.File(); err == nil {
				files, descriptors = append(files, file), append(descriptors, int(file.Fd()))
			}
		}
	}
	defer closeAll(files...)
	if err := unix.Sendmsg(handoverFD, []byte{0}, unix.UnixRights(descriptors...), nil, 0); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// forwarder lets a sandbox reach the TCP services that listen on the host's loopback when it starts.
type forwarder struct {
	handover *os.File
	stop     context.CancelFunc
}

// prepare adds the descriptors to cmd, and returns the shell commands that use them.
func (f *forwarder) prepare(cmd *exec.Cmd) (string, error) {
	program, err := os.Open("/proc/self/exe")
	if err != nil {
		return "", err
	}
	cmd.ExtraFiles = append(cmd.ExtraFiles, program)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	f.handover = os.NewFile(uintptr(pair[0]), "handover")
	cmd.ExtraFiles = append(cmd.ExtraFiles, os.NewFile(uintptr(pair[1]), "handover"))
	return fmt.Sprintf("/proc/self/fd/%[1]d %[3]s %[4]s || exit; exec %[1]d<&- %[2]d<&-; ", programFD, handoverFD, listenArgument, strings.Join(hostServices(), " ")), nil
}

// hostServices returns the loopback addresses that have a listener, quoted for the shell.
func hostServices() []string {
	var services []string
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		content, _ := os.ReadFile(table)
		for line := range strings.Lines(string(content)) {
			fields := strings.Fields(line)
			if len(fields) < 4 || fields[3] != procListeningStatus {
				continue
			}
			for _, address := range reachableAt(fields[1]) {
				services = append(services, "'"+address.String()+"'")
			}
		}
	}
	slices.Sort(services)
	services = slices.Compact(services)
	return services[:min(len(services), maxForwards)]
}

// reachableAt reads an address as /proc writes it, in hexadecimal words of the processor's byte order.
func reachableAt(listed string) []netip.AddrPort {
	host, portText, _ := strings.Cut(listed, ":")
	raw, _ := hex.DecodeString(host)
	for word := range slices.Chunk(raw, 4) {
		slices.Reverse(word)
	}
	address, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portText, 16, 16)
	at := func(address netip.Addr) netip.AddrPort { return netip.AddrPortFrom(address, uint16(port)) }
	switch address = address.Unmap(); {
	case address.IsLoopback():
		return []netip.AddrPort{at(address)}
	case address == netip.IPv4Unspecified():
		return []netip.AddrPort{at(netip.AddrFrom4([4]byte{127, 0, 0, 1}))}
	case address == netip.IPv6Unspecified():
		return []netip.AddrPort{at(netip.AddrFrom4([4]byte{127, 0, 0, 1})), at(netip.IPv6Loopback())}
	}
	return nil
}

// serve takes over the listeners. The command has not started yet, so only the broker's program can have sent them.
func (f *forwarder) serve() error {
	if f.handover == nil {
		return nil
	}
	control := make([]byte, unix.CmsgSpace(4*maxForwards))
	_, length, _, _, err := unix.Recvmsg(int(f.handover.Fd()), make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC|unix.MSG_DONTWAIT)
	if err != nil {
		return err
	}
	messages, err := unix.ParseSocketControlMessage(control[:length])
	if err != nil || len(messages) == 0 {
		return err
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	var ctx context.Context
	ctx, f.stop = context.WithCancel(context.Background())
	for _, descriptor := range descriptors {
		file := os.NewFile(uintptr(descriptor), "listener")
		listener, errListener := net.FileListener(file)
		if err = errors.Join(err, errListener, file.Close()); errListener == nil {
			go forward(ctx, netutil.LimitListener(listener, maxConnectionsEach))
		}
	}
	return err
}

func forward(ctx context.Context, listener net.Listener) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		inside, err := listener.Accept()
		if err != nil {
			return
		}
		go carry(ctx, inside, listener.Addr().String())
	}
}

func carry(ctx context.Context, inside net.Conn, address string) {
	defer inside.Close()
	outside, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	defer outside.Close()
	defer context.AfterFunc(ctx, func() { _ = outside.Close() })()
	go func() {
		_, _ = io.Copy(outside, inside)
		_ = outside.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(inside, outside)
}

func (f *forwarder) close() {
	closeAll(f.handover)
	if f.stop != nil {
		f.stop()
	}
}
