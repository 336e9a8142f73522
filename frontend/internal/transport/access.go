package transport

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"devrunner/proto/endpoint"
)

// Access says who may use the HTTP server.
type Access struct {
	// tokenHash is nil if no token is asked for.
	tokenHash []byte
	hosts     []string
}

// NewAccess admits holders of the token, or with an empty one only this machine's
// own requests. hosts are the names that it may be reached by, besides addresses and localhost.
func NewAccess(token string, hosts []string) Access {
	var access Access
	if token != "" {
		access.tokenHash = hashOf(token)
	}
	for _, host := range hosts {
		access.hosts = append(access.hosts, hostName(host))
	}
	return access
}

func hashOf(token string) []byte {
	hash := sha256.Sum256([]byte(token))
	return hash[:]
}

func hostName(authority string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: authority}).Hostname()), ".")
}

// foreignCause says why a request seems to come from another site's page, if it does.
func (a Access) foreignCause(r *http.Request) string {
	host := hostName(r.Host)
	// Only a name can be rebound to this machine by someone else's DNS.
	if _, err := netip.ParseAddr(host); err != nil && host != "localhost" && !slices.Contains(a.hosts, host) {
		return "This Host is not allowed. The owner can name it with --allow-host."
	}
	for _, origin := range r.Header.Values("Origin") {
		page, err := url.Parse(origin)
		if err != nil || !strings.EqualFold(page.Host, r.Host) && (isLoopbackName(hostName(page.Host)) || !slices.Contains(a.hosts, hostName(page.Host))) {
			return "This Origin is not allowed."
		}
	}
	return ""
}

func isLoopbackName(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// isLocal reports whether a request began on this machine. One that a reverse proxy passes on did not.
func isLocal(r *http.Request) bool {
	isForwarded := slices.ContainsFunc([]string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-Ip", "Via"}, func(name string) bool {
		return r.Header.Get(name) != ""
	})
	arrivedAt, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return endpoint.IsLocal(arrivedAt) && isLoopbackName(hostName(r.Host)) && !isForwarded
}

// hasToken looks in the Authorization header and, for clients that cannot send one, in the path.
func (a Access) hasToken(r *http.Request) bool {
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	matches := func(token string) bool { return subtle.ConstantTimeCompare(hashOf(token), a.tokenHash) == 1 }
	return strings.EqualFold(scheme, "Bearer") && matches(strings.TrimSpace(bearer)) || matches(r.PathValue("token"))
}

func (a Access) admits(r *http.Request) bool {
	if a.tokenHash == nil {
		return isLocal(r)
	}
	return a.hasToken(r)
}
