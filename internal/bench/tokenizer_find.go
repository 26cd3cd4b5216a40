package bench

import (
	"context"

	"infersweep/internal/load"
	"infersweep/internal/tokenizer"
)

// FindTokenizer chooses a tokenizer for another kind of load, as Prepare does.
// It describes the choice, which is a guess if nobody made it and it is not the model's.
func FindTokenizer(ctx context.Context, c Config, client *load.Client) (_ tokenizer.Tokenizer, choice string, guess bool, _ error) {
	chosen, err := chooseTokenizer(ctx, c, client)
	return chosen.Tokenizer, chosen.String(), chosen.isGuess(), err
}
