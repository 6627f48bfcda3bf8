//! Inline commands: lines as typed into `telnet`, with the quoting rules of Redis.

/// Splits a line into its words, or says why it is no command.
pub(crate) fn parse(line: &[u8]) -> Result<Vec<Vec<u8>>, &'static str> {
    // A web page can make a browser send a request here, with commands for its body.
    if is_http(line) {
        return Err("this is not an HTTP server");
    }
    let (mut words, mut rest) = (Vec::new(), line.trim_ascii_start());
    while !rest.is_empty() {
        let (word, after) = split_word(rest).ok_or("unbalanced quotes in request")?;
        words.push(word);
        rest = after.trim_ascii_start();
    }
    Ok(words)
}

/// Whether `line` is an HTTP request line, or the header that every browser sends after one.
fn is_http(line: &[u8]) -> bool {
    let line = line.to_ascii_uppercase();
    let words: Vec<_> = line.split(u8::is_ascii_whitespace).filter(|w| !w.is_empty()).collect();
    match words[..] {
        [b"SET", ..] | [] => false,
        [b"POST", ..] => true,
        [_, _, version] if version.starts_with(b"HTTP/") => true,
        [first, ..] => first.starts_with(b"HOST:"),
    }
}

/// Returns the first word and what follows it. A closing quote must end its word.
fn split_word(mut text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let ends_word = |text: &[u8]| text.first().is_none_or(u8::is_ascii_whitespace);
    let mut word = Vec::new();
    while !ends_word(text) {
        let byte = *text.split_off_first()?;
        if matches!(byte, b'"' | b'\'') {
            text = read_quoted(text, byte, &mut word)?;
            return ends_word(text).then_some((word, text));
        }
        word.push(byte);
    }
    Some((word, text))
}

/// Appends the text up to the closing `quote` to `word`, and returns what follows that.
fn read_quoted<'a>(mut text: &'a [u8], quote: u8, word: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        let (byte, rest) = match (quote, text) {
            (b'"', [b'\\', escape @ ..]) => unescape(escape)?,
            (b'\'', [b'\\', b'\'', rest @ ..]) => (b'\'', rest),
            (_, [byte, rest @ ..]) if *byte == quote => return Some(rest),
            (_, [byte, rest @ ..]) => (*byte, rest),
            (_, []) => return None,
        };
        word.push(byte);
        text = rest;
    }
}

/// Decodes what follows a backslash within double quotes, and returns the rest too.
fn unescape(text: &[u8]) -> Option<(u8, &[u8])> {
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    if let [b'x', high, low, rest @ ..] = text
        && let (Some(high), Some(low)) = (hex(high), hex(low))
    {
        return Some(((high * 16 + low) as u8, rest));
    }
    let (letter, rest) = text.split_first()?;
    let byte = match letter {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'a' => 0x07,
        b'b' => 0x08,
        other => *other,
    };
    Some((byte, rest))
}
