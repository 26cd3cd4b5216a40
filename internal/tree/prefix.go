package tree

import "context"

// Prefix returns a folder's path from the top of its repository, or "." if it
// is in none.
func Prefix(ctx context.Context, dir string) string {
	repo, err := OpenRepo(ctx, dir)
	if err != nil {
		return "."
	}
	return repo.prefix
}
