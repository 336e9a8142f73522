package secrets

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"devrunner/frontend/e2e/harness"
	"devrunner/proto/fault"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m.Run)) }

// busConfig names no service folder, so the bus can start nothing by itself.
const busConfig = `<busconfig><type>session</type><listen>unix:dir=DIR</listen>
<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`

// startKeyring gives the host, and this process, a session bus of their own with an unlocked gnome-keyring on it.
func startKeyring(t *testing.T, h *harness.Host) {
	harness.Need(t, "gnome-keyring-daemon")
	config := h.Folder("bus", harness.Files{"config": strings.Replace(busConfig, "DIR", h.Dir, 1)}).Path("config")
	session := h.Command(harness.Need(t, "dbus-run-session"), "--config-file", config, "--", "sh", "-c", `
		printf password | gnome-keyring-daemon --foreground --unlock --components=secrets >/dev/null &
		echo "bus=$DBUS_SESSION_BUS_ADDRESS"; cat; kill $!; wait`)
	hold, err := session.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	process := h.Start(session)
	t.Cleanup(func() {
		_ = hold.Close()
		process.Wait()
	})
	address := process.WaitFor(`bus=(\S+)\n`)[1]
	h.Env = append(h.Env, "DBUS_SESSION_BUS_ADDRESS="+address)
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", address)
	harness.Eventually(t, "the keyring answers", func() bool {
		_, err := HasToken(t.Context())
		return err == nil
	})
}

// typeAtPrompt runs a command on a terminal, types its own input there once echo is off, and prints what the terminal showed.
const typeAtPrompt = `
import os, pty, sys, termios, time
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[1], sys.argv[1:])
while termios.tcgetattr(terminal)[3] & termios.ECHO:
    time.sleep(0.01)
os.write(terminal, sys.stdin.buffer.read())
try:
    while shown := os.read(terminal, 4096):
        sys.stdout.buffer.write(shown)
except OSError:
    pass
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
`

func TestTheTokenLivesInTheKeyringAlone(t *testing.T) {
	h := harness.NewIdle(t)
	startKeyring(t, h)
	// doctor runs every toolchain that it finds.
	h.Env = append(h.Env, "PATH=/usr/bin:/bin")
	h.StartBroker()
	h.Owner("allow", "--org", "acme")
	var shown strings.Builder
	run := func(input, program string, args ...string) harness.Output {
		command := h.Command(program, args...)
		command.Stdin = strings.NewReader(input)
		output := h.Run(command)
		shown.WriteString(output.Stdout + output.Stderr)
		return output
	}
	expectToken := func(want string) {
		t.Helper()
		if got, err := Token(t.Context()); got != want || want == "" && !fault.Is(err, CodeMissing) {
			t.Fatalf("the keyring gives %q, %v; want %q\n%s", got, err, want, shown.String())
		}
	}
	expectDoctor := func(phrase string) {
		t.Helper()
		if output := run("", "devrunner", "doctor"); !strings.Contains(output.Stdout, phrase) {
			t.Errorf("doctor does not say %q:\n%s", phrase, output.Stdout)
		}
	}
	expectDoctor("holds no GitHub token")

	run("\uFEFFghp_hushFirst\r\n", "devrunner", "token", "set")
	expectToken("ghp_hushFirst")
	run("ghp_hushTyped\n", harness.Need(t, "python3"), "-c", typeAtPrompt, harness.Binary(t, "devrunner"), "token", "set")
	expectToken("ghp_hushTyped")
	expectDoctor("gives the token")

	if run("ghp_hush two words", "devrunner", "token", "set").Code != 1 || run("", "devrunner", "token", "set").Code != 1 ||
		run("", "devrunner", "token", "set", "ghp_hushArgument").Code != 2 || run("", "devrunner", "token", "ghp_hushArgument").Code != 2 {
		t.Errorf("a bad token was not refused:\n%s", shown.String())
	}
	expectToken("ghp_hushTyped")
	h.Owner("token", "remove")
	expectToken("")

	run("ghp_hushLast", "devrunner", "token", "set")
	k, err := open(t.Context())
	if err != nil || k.call("/org/freedesktop/secrets", "Service.Lock", k.items).Err != nil {
		t.Fatalf("the keyring cannot be locked: %v", err)
	}
	expectToken("")
	expectDoctor("locked")

	if everything := shown.String() + h.Broker.Stderr(); strings.Contains(everything, "hush") {
		t.Errorf("a token was shown:\n%s", everything)
	}
	_ = filepath.WalkDir(h.Dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); bytes.Contains(content, []byte("ghp_hush")) {
				t.Errorf("%s holds a token", path)
			}
		}
		return nil
	})
}

func TestOnlyALocalBusIsUsed(t *testing.T) {
	for given, want := range map[string]string{"tcp:host=bus.invalid,port=1": "", "autolaunch:": "", "unix:path=/a;tcp:host=bus.invalid": "unix:path=/a"} {
		t.Setenv("DBUS_SESSION_BUS_ADDRESS", given)
		if got, err := busAddress(); got != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %q, %v", given, got, err)
		}
	}
}
