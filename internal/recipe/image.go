package recipe

import "strings"

// SlashedImage returns an image's name as a registry spells it. Catalogs and
// recipes may use enroot's spelling, which has "#" after the registry's host.
func SlashedImage(image string) string { return strings.Replace(image, "#", "/", 1) }
