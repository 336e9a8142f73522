package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"devrunner/frontend/e2e/harness"
)

const listToolsMessage = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`

// fetchWith sends a request with some of the client's headers replaced; an empty value removes one.
func fetchWith(client *harness.Client, method, path string, headers ...string) harness.Response {
	usual := client.Header
	defer func() { client.Header = usual }()
	client.Header = usual.Clone()
	for i := 0; i < len(headers); i += 2 {
		if client.Header.Del(headers[i]); headers[i+1] != "" {
			client.Header.Set(headers[i], headers[i+1])
		}
	}
	return client.Fetch(method, path, listToolsMessage)
}

func TestHTTPNeedsTheTokenAndAKnownHostAndOrigin(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	client, open := h.HTTP("--allow-host", "proxy.example"), h.HTTP("--no-auth", "--allow-host", "proxy.example")
	token := h.Secret(h.Paths.HTTPToken())
	for name, c := range map[string]struct {
		client  *harness.Client
		path    string
		headers []string
		want    int
	}{
		"bearer":                  {client, "/mcp", nil, http.StatusOK},
		"token in the path":       {client, "/mcp/" + token, []string{"Authorization", ""}, http.StatusOK},
		"no token":                {client, "/mcp", []string{"Authorization", ""}, http.StatusUnauthorized},
		"wrong token":             {client, "/mcp/" + token[1:], []string{"Authorization", "Bearer " + token + "x"}, http.StatusUnauthorized},
		"the tool credential":     {client, "/mcp", []string{"Authorization", "Bearer " + h.Secret(h.Paths.ToolCredential())}, http.StatusUnauthorized},
		"own origin":              {client, "/mcp", []string{"Origin", strings.TrimSuffix(client.URL, "/mcp")}, http.StatusOK},
		"foreign origin":          {client, "/mcp", []string{"Origin", "https://site.example"}, http.StatusForbidden},
		"another local page":      {open, "/mcp", []string{"Origin", "http://127.0.0.1:1"}, http.StatusForbidden},
		"null origin":             {open, "/mcp", []string{"Origin", "null"}, http.StatusForbidden},
		"rebound name":            {open, "/mcp", []string{"Host", "site.example", "Origin", "http://site.example"}, http.StatusForbidden},
		"named proxy":             {client, "/mcp", []string{"Host", "Proxy.Example:443"}, http.StatusOK},
		"named proxy, no token":   {client, "/mcp", []string{"Host", "proxy.example", "Authorization", ""}, http.StatusUnauthorized},
		"no-auth":                 {open, "/mcp", []string{"Authorization", ""}, http.StatusOK},
		"no-auth through a proxy": {open, "/mcp", []string{"Host", "proxy.example"}, http.StatusUnauthorized},
		"no-auth, forwarded":      {open, "/mcp", []string{"X-Forwarded-For", "192.0.2.1"}, http.StatusUnauthorized},
		"forgotten session":       {client, "/mcp", []string{"Mcp-Session-Id", "from-before-a-restart"}, http.StatusOK},
	} {
		if got := fetchWith(c.client, http.MethodPost, c.path, c.headers...); got.Status != c.want {
			t.Errorf("%s: %d %.200s", name, got.Status, got.Body)
		}
	}
	expectSame(t, client.Fetch(http.MethodGet, "/mcp", "").Status, http.StatusMethodNotAllowed)
	if wide := h.Run(h.Command("devrunner-mcp", "--http", "0.0.0.0:0", "--no-auth")); wide.Code != 1 || !strings.Contains(wide.Stderr, "loopback only") {
		t.Fatalf("%+v", wide)
	}
}

func TestHealthNamesTheWorkspaceOnlyToTheOwner(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	folder := h.Folder("folder", nil)
	client, _ := serveOverHTTP(h, "--workspace", folder.Dir, "--readonly", "--allow-host", "proxy.example")
	health := func(headers ...string) gjson.Result {
		return gjson.Parse(fetchWith(client, http.MethodGet, "/health", headers...).Body)
	}

	local := health("Authorization", "")
	expectSame(t, local.Get("[status,service,workspace,readonly]").Raw, `["ok","local-code-agent","`+folder.Dir+`",true]`)
	expectSame(t, local.Get("version").Str != "" && local.Get("uptime_seconds").Type == gjson.Number, true)
	expectSame(t, health("Authorization", "", "Host", "proxy.example").Get("[status,workspace]").Raw, `["ok",null]`)
	expectSame(t, health("Authorization", "", "X-Forwarded-For", "192.0.2.1").Get("workspace").Raw, "null")
	expectSame(t, health("Host", "proxy.example").Get("workspace").Str, folder.Dir)
}

func TestServingOverTLSAndOnAUnixSocket(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Project("app", harness.Files{"a.txt": "a"})

	// httptest has a certificate for the loopback address.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	mustSucceed(t, err)
	files := h.Folder("tls", harness.Files{
		"cert": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})),
		"key":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
	secure, _ := serveOverHTTP(h, "--tls-cert", files.Path("cert"), "--tls-key", files.Path("key"))
	trusted := x509.NewCertPool()
	trusted.AddCert(lender.Certificate())
	secure.Web.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}
	expectSame(t, strings.HasPrefix(secure.URL, "https://"), true)
	secure.Call("list_projects", harness.Args{})

	socket := filepath.Join(h.Dir, "mcp.sock")
	for range 2 {
		local, server := serveOverHTTP(h, "--host", "unix:"+socket)
		local.Web.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}}
		local.Call("list_projects", harness.Args{})
		expectSame(t, permissionsOf(t, socket), 0o600)
		server.Stop()
	}
}

func TestACancellationStopsOnlyItsSendersCall(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	arrived := make(chan struct{}, 2)
	mock := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		select {
		case <-release:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(mock.Close)
	h := harness.New(t)
	folder := h.Folder("folder", nil)
	first, _ := serveOverHTTP(h, "--workspace", folder.Dir, "--allow-download", "127.0.0.1")
	second := h.Dial(first.URL, strings.TrimPrefix(first.Header.Get("Authorization"), "Bearer "))
	begin := func(client *harness.Client, path string) *harness.Pending {
		call := client.Initialize().BeginRaw(`{"jsonrpc":"2.0","id":77,"method":"tools/call","params":{"name":"download_file","arguments":{"path":"` + path + `","url":"` + mock.URL + `"}}}`)
		<-arrived
		return call
	}
	cancelled, kept := begin(first, "cancelled"), begin(second, "kept")
	cancelled.Cancel()
	harness.Eventually(t, "the cancelled download ends", func() bool { return gjson.Get(h.Owner("status", "--json"), "jobs").Int() == 1 })
	close(release)
	expectSame(t, kept.Wait().IsError, false)
	expectSame(t, folder.Has("kept") && !folder.Has("cancelled"), true)
}
