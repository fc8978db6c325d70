package tokenizer

// Parse is Load on the contents of a vocabulary and its tokenizer_config.json. Writing them
// to files would slow fuzzing a great deal.
func Parse(vocabulary, configuration string) (*Tokenizer, error) {
	cfg := &config{named: map[string]string{}}
	if err := cfg.readMain([]byte(configuration)); err != nil {
		return nil, err
	}
	return parse([]byte(vocabulary), cfg)
}
