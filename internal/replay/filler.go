package replay

import (
	"math/rand/v2"
	"strconv"
	"strings"
)

// The filler is what a coding agent's context is made of, since content decides
// which experts of a model do the work. In a pattern, $N is a noun, $V a verb,
// $T a type's name, $# a number and $X a hash.
var (
	fillerNouns = strings.Fields(`account batch buffer cache channel client column config cursor entry event field
		filter handler header index item job key layer limit lock message metric node offset order packet page path
		payload policy queue record request result route row schema segment session shard socket state stream table
		task tensor token user value version window worker`)
	fillerVerbs = strings.Fields(`add apply build check close collect convert create decode delete encode fetch find
		flush format load merge open parse read register remove render reset resolve retry save send sort split
		update validate write`)
	fillerPatterns = []string{
		"def $V_$N(self, $N, $N_id=None):\n    \"\"\"$V the $N for this $N.\"\"\"\n    if not self.$N:\n        raise ValueError(f\"no $N in {$N}\")\n    return [$V($N) for $N in self.$N_list if $N.$N > $#]\n\n",
		"class $T$T($T):\n    def __init__(self, $N: int = $#, $N: str = \"$N\") -> None:\n        super().__init__()\n        self._$N = {}\n        self.$N_count = len($N)\n\n",
		"func (s *$T) $V$T(ctx context.Context, $N string) (*$T, error) {\n\t$N, err := s.$N.$V(ctx, $#)\n\tif err != nil {\n\t\treturn nil, fmt.Errorf(\"$V $N: %w\", err)\n\t}\n\treturn &$T{$T: $N}, nil\n}\n\n",
		"export async function $V$T($N: $T): Promise<$T[]> {\n  const { $N, $N } = await $N.$V({ limit: $# });\n  return $N.filter(($N) => $N.$N !== null).map($V$T);\n}\n\n",
		"pub fn $V_$N(&mut self, $N: &$T) -> Result<Vec<$T>, Error> {\n    let $N = self.$N.get(&$N.id).ok_or(Error::Missing$T)?;\n    Ok($N.iter().take($#).cloned().collect())\n}\n\n",
		"$ git log --oneline -3\n$X $V the $N before each $N\n$X Fix $N when the $N is empty\n$X Add tests for $V_$N\n\n",
		"$ pytest tests/test_$N.py -q\nFAILED tests/test_$N.py::test_$V_$N - AssertionError: assert $# == $#\n1 failed, $# passed in 4.$#s\n\n",
		"$ grep -rn \"$V_$N\" src/\nsrc/$N/$N.py:$#:    $N = $V_$N($N)\nsrc/$N/$V.py:$#:from .$N import $V_$N\n\n",
		"Traceback (most recent call last):\n  File \"src/$N/$N.py\", line $#, in $V_$N\n    $N = self.$N[$N]\n  File \"src/$N.py\", line $#, in __getitem__\n    return self._$V($N)\nKeyError: '$N_$N'\n\n",
		"{\"id\": \"$X\", \"type\": \"$N\", \"$N\": {\"$N_count\": $#, \"$N\": [\"$N\", \"$N\"], \"enabled\": true}, \"$N\": null}\n",
		"--- a/src/$N/$N.py\n+++ b/src/$N/$N.py\n@@ -$#,3 +$#,4 @@ def $V_$N():\n-    $N = $V($N)\n+    $N = $V($N, timeout=$#)\n+    logger.debug(\"$V %s\", $N)\n     return $N\n\n",
		"SELECT $N_id, COUNT(*) AS $N_count\nFROM $N JOIN $N USING ($N_id)\nWHERE $N > $#\nGROUP BY $N_id;\n\n",
		"The $N is never released when `$V_$N` fails, so the next $N has to wait. I will $V the $N first, then run the tests again to see whether the $N still grows.\n\n",
		"Can you $V the $N so that it also works without a $N? Please keep the public interface of `$T` as it is, and explain why the $N was wrong.\n\n",
	}
)

// filler returns at least so many bytes of made-up code, tool output and talk, all ASCII.
func filler(draws *rand.Rand, bytes int) string {
	pick := func(words []string) string { return words[draws.IntN(len(words))] }
	var text strings.Builder
	for text.Len() < bytes {
		for i, part := range strings.Split(pick(fillerPatterns), "$") {
			if i == 0 {
				text.WriteString(part)
				continue
			}
			word := "$" + part[:1]
			switch part[0] {
			case 'N':
				word = pick(fillerNouns)
			case 'V':
				word = pick(fillerVerbs)
			case 'T':
				word = pick(fillerNouns)
				word = strings.ToUpper(word[:1]) + word[1:]
			case '#':
				word = strconv.Itoa(draws.IntN(1000))
			case 'X':
				word = strconv.FormatUint(1<<24+draws.Uint64N(15<<24), 16)
			}
			text.WriteString(word + part[1:])
		}
	}
	return text.String()
}
