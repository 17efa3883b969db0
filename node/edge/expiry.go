package edge

import "github.com/vipeer-cdn/vipeer/internal/identity"

// Expiries returns when the certificates that players are shown end, by their files.
func (s *Server) Expiries() (all []identity.Expiry) {
	if c := s.certificates.Load(); c != nil {
		for i, cert := range *c.current.Load() {
			all = append(all, identity.Expiry{Kind: identity.HTTPSKind, Name: c.files[i].Cert, At: cert.Leaf.NotAfter})
		}
	}
	return all
}
