package control

// ForbiddenError refuses what only a lease's owner or an administrator may do.
type ForbiddenError string

func (e ForbiddenError) Error() string { return string(e) }

// NotFoundError says that what was named does not exist.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// NamesError refuses host lists that do not parse, or that name no node.
type NamesError struct{ error }

// As returns the same open site for one of a daemon's callers, who must not close it.
func (s *Site) As(user, command string, admin bool) *Site {
	site := *s
	site.User, site.Command, site.Admin = user, command, admin
	return &site
}
