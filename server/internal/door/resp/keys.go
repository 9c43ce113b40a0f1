package resp

func del(s *session, arguments [][]byte) error {
	var deleted int64
	for _, key := range arguments[1:] {
		if s.tx.Delete(text(key)) {
			deleted++
		}
	}
	s.reply.integer(deleted)
	return nil
}

func exists(s *session, arguments [][]byte) error {
	var found int64
	for _, key := range arguments[1:] {
		if _, exists := s.tx.Deadline(text(key)); exists {
			found++
		}
	}
	s.reply.integer(found)
	return nil
}

func typeOf(s *session, arguments [][]byte) error {
	if _, exists := s.tx.Deadline(text(arguments[1])); exists {
		s.reply.status("string")
	} else {
		s.reply.status("none")
	}
	return nil
}

func rename(s *session, arguments [][]byte) error {
	if !s.tx.Rename(text(arguments[1]), text(arguments[2])) {
		return errorReply("ERR no such key")
	}
	s.reply.ok()
	return nil
}

func dbsize(s *session, _ [][]byte) error {
	s.reply.integer(s.tx.Keys())
	return nil
}

func flush(s *session, arguments [][]byte) error {
	if !isFlushMode(arguments[1:]) {
		return errSyntax
	}
	s.tx.Flush()
	s.reply.ok()
	return nil
}

func flushNothing(s *session, arguments [][]byte) error {
	if !isFlushMode(arguments[2:]) {
		return errSyntax
	}
	s.reply.ok()
	return nil
}

func isFlushMode(options [][]byte) bool {
	return len(options) == 0 || len(options) == 1 && (is(options[0], "sync") || is(options[0], "async"))
}

func memoryUsage(s *session, arguments [][]byte) error {
	for options := arguments[3:]; len(options) > 0; options = options[2:] {
		if len(options) < 2 || !is(options[0], "samples") {
			return errSyntax
		}
		if samples, err := integerOf(options[1]); err != nil {
			return err
		} else if samples < 0 {
			return errSyntax
		}
	}
	if size, exists := s.tx.Size(text(arguments[2])); exists {
		s.reply.integer(size)
	} else {
		s.reply.null()
	}
	return nil
}
