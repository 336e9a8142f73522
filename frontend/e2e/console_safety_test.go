package e2e

import (
	"io"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"devrunner/frontend/e2e/harness"
)

const consoleLinkPattern = `http://127\.0\.0\.1:\d+/\w+/#secret=\w+`

// consoleTab sends what the page would, without a browser.
type consoleTab struct {
	t       *testing.T
	process *harness.Process
	// page is the link without its secret.
	page          *url.URL
	secret, token string
}

func startConsole(t *testing.T, h *harness.Host) *consoleTab {
	process := h.Start(h.Command("devrunner", "console", "--no-open"))
	tab := consoleTabAt(t, process.WaitFor(`(` + consoleLinkPattern + `)\n`)[1])
	tab.process = process
	return tab
}

func consoleTabAt(t *testing.T, link string) *consoleTab {
	address, secret, _ := strings.Cut(link, "#secret=")
	page, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return &consoleTab{t: t, page: page, secret: secret}
}

func (c *consoleTab) link() string { return c.page.String() + "#secret=" + c.secret }

// send overrides the page's own headers with the given ones, and leaves out those that are empty.
func (c *consoleTab) send(method, path, body string, headers map[string]string) harness.Response {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.page.ResolveReference(&url.URL{Path: path}).String(), strings.NewReader(body))
	if err != nil {
		c.t.Fatal(err)
	}
	request.Close = true
	request.Header = http.Header{"Origin": {"http://" + c.page.Host}, "Authorization": {"Bearer " + c.token}}
	for name, value := range headers {
		if request.Header.Del(name); value != "" {
			request.Header.Set(name, value)
		}
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return harness.Response{Status: response.StatusCode, Header: response.Header, Body: string(content)}
}

func (c *consoleTab) present(secret string) harness.Response {
	return c.send(http.MethodPost, "session", "", map[string]string{"Authorization": "Bearer " + secret})
}

func (c *consoleTab) signIn() *consoleTab {
	c.t.Helper()
	response := c.present(c.secret)
	if response.Status != http.StatusOK || response.Header.Get("Set-Cookie") != "" {
		c.t.Fatalf("signing in should give a token and no cookie: %+v", response)
	}
	c.token = response.Body
	return c
}

func (c *consoleTab) call(method, request string) gjson.Result {
	return gjson.Parse(c.send(http.MethodPost, "api/"+method, request, nil).Body)
}

func TestConsoleAdmitsOnlyItsOwnSignedInPage(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	tab := startConsole(t, h)
	switchOn := func(headers map[string]string) int {
		return tab.send(http.MethodPost, "api/SetReadOnly", `{"readOnly":true}`, headers).Status
	}
	bearer := func(secret string) map[string]string { return map[string]string{"Authorization": "Bearer " + secret} }
	if status := switchOn(bearer(tab.secret)); status != http.StatusUnauthorized {
		t.Errorf("the link's secret in place of a token: %d", status)
	}
	mcpToken := h.Secret(h.Paths.HTTPToken())
	for _, secret := range []string{"", mcpToken, h.Secret(h.Paths.ToolCredential())} {
		if status := tab.present(secret).Status; status != http.StatusUnauthorized {
			t.Errorf("signing in with %q: %d", secret, status)
		}
	}
	tab.signIn()
	for _, secret := range []string{tab.secret, tab.token} {
		if status := tab.present(secret).Status; status != http.StatusUnauthorized {
			t.Errorf("signing in again: %d", status)
		}
	}

	rebound := "rebound.example:" + tab.page.Port()
	for name, attempt := range map[string]struct {
		headers map[string]string
		want    int
	}{
		"no token":                 {map[string]string{"Authorization": ""}, http.StatusUnauthorized},
		"the used secret":          {bearer(tab.secret), http.StatusUnauthorized},
		"the MCP token":            {bearer(mcpToken), http.StatusUnauthorized},
		"a cookie alone":           {map[string]string{"Authorization": "", "Cookie": "devrunner-token=" + tab.token}, http.StatusUnauthorized},
		"another Host":             {map[string]string{"Host": rebound}, http.StatusForbidden},
		"a rebound name":           {map[string]string{"Host": rebound, "Origin": "http://" + rebound}, http.StatusForbidden},
		"another site":             {map[string]string{"Origin": "https://site.example"}, http.StatusForbidden},
		"a page on another port":   {map[string]string{"Origin": "http://127.0.0.1:1"}, http.StatusForbidden},
		"a page without an origin": {map[string]string{"Origin": "null"}, http.StatusForbidden},
		"no Origin":                {map[string]string{"Origin": ""}, http.StatusForbidden},
	} {
		if status := switchOn(attempt.headers); status != attempt.want {
			t.Errorf("%s: status %d, want %d", name, status, attempt.want)
		}
	}
	if calls := h.Audit("SetReadOnly"); len(calls) > 0 {
		t.Errorf("a refused request reached the broker: %v", calls)
	}
	if switchOn(nil); !tab.call("GetStatus", "{}").Get("result.readOnly").Bool() {
		t.Error("the page's own request had no effect")
	}

	for _, path := range []string{"/", "/main.js"} {
		if status := tab.send(http.MethodGet, path, "", nil).Status; status != http.StatusUnauthorized {
			t.Errorf("GET %s without the link's path: %d", path, status)
		}
	}
	policy := tab.send(http.MethodGet, "", "", nil).Header.Get("Content-Security-Policy")
	for _, rule := range []string{"default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"} {
		if !strings.Contains(policy, rule) || strings.Contains(policy, "unsafe") {
			t.Errorf("the policy %q lacks %s, or is unsafe", policy, rule)
		}
	}
}

func TestConsoleRefusesBadCalls(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	app := h.Repo("app", nil)
	tab := startConsole(t, h).signIn()
	for _, bad := range []struct{ method, request, want string }{
		{"Shutdown", `{}`, "METHOD_UNKNOWN"},
		{"OpenGrant", `{}`, "METHOD_UNKNOWN"},
		{"ReadFile", `{}`, "METHOD_UNKNOWN"},
		{"SetReadOnly", `{"readonly":true}`, "INVALID_ARGUMENT"},
		{"ListFolders", `{"folder":"~/missing"}`, "FOLDER_UNREADABLE"},
		{"StartServing", `{"port":70000}`, "INVALID_ARGUMENT"},
		{"StartServing", `{"folder":"` + h.Home + `"}`, "ROOT_FORBIDDEN"},
		{"StartServing", `{"folder":"` + app.Dir + `","port":` + tab.page.Port() + `}`, "already in use"},
	} {
		if reply := tab.call(bad.method, bad.request); !strings.Contains(reply.Get("error").Raw, bad.want) {
			t.Errorf("%s %s: %s, want %s", bad.method, bad.request, reply, bad.want)
		}
	}
	harness.Eventually(t, "no failed start holds a grant", func() bool { return tab.call("ListGrants", "{}").Get("result.grants").Raw == "[]" })
	if busy := h.TryOwner("console", "--no-open", "--port", tab.page.Port()); busy.Code != 1 || !strings.Contains(busy.Stderr, "already in use") {
		t.Errorf("a second console on the same port: %+v", busy)
	}
}

func TestConsoleServesOneFrontendAndTakesItAlongWhenItEnds(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	tab := startConsole(t, h).signIn()
	tab.call("StartServing", "{}")
	if second := tab.call("StartServing", "{}"); second.Get("error.code").Str != "ALREADY_SERVING" {
		t.Errorf("a second start: %s", second)
	}
	serving := tab.call("GetServing", "{}").Get("result")
	if tools := h.Dial(serving.Get("url").Str, serving.Get("token").Str).Initialize().Tools(); !tools["list_projects"].Exists() {
		t.Error("the registry's tools are not served")
	}
	if status := tab.present(serving.Get("token").Str).Status; status != http.StatusUnauthorized {
		t.Errorf("signing in with the served token: %d", status)
	}
	if ended := tab.process.Stop(); ended.Code != 0 {
		t.Errorf("the console ended with %+v", ended)
	}
	h.StopBroker()
	h.CheckNoProcessLeft()
}

func TestConsoleGivesNewLinksToTheBrowserAndOnEnter(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("the browser's opener can be replaced only on Linux")
	}
	h := harness.New(t)
	opener := h.Folder("bin", harness.Files{"record": "#!/bin/sh\nprintf %s \"$1\" > draft && mv draft opened\n"})
	// A file that this process wrote may still be open in a fork, and then cannot be run. A copy can.
	h.MustRun(h.Command("install", "-m", "755", opener.Path("record"), opener.Path("xdg-open")))
	command := h.Command("devrunner", "console")
	command.Dir, command.Stdin = opener.Dir, strings.NewReader("\n")
	command.Env = append(command.Env, "PATH="+opener.Dir+":"+os.Getenv("PATH"))
	printed := h.Start(command).WaitFor(`(?s)(` + consoleLinkPattern + `)\n.*(` + consoleLinkPattern + `)\n`)
	harness.Eventually(t, "the browser is opened", func() bool { return opener.Has("opened") })
	for _, link := range []string{printed[1], printed[2], opener.Read("opened")} {
		if status := consoleTabAt(t, link).signIn().call("GetStatus", "{}"); !status.Get("result.version").Exists() {
			t.Errorf("%s: %s", link, status)
		}
	}
}

func TestConsoleStartsABrokerWhenNoneComesBack(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	tab := startConsole(t, h).signIn()
	h.KillBroker()
	harness.Eventually(t, "an on-demand broker answers the page", func() bool { return tab.call("GetStatus", "{}").Get("result.onDemand").Bool() })
}
