//! Turns a format and its arguments into text. Arguments carry their types, so a wrong one gives
//! wrong text or an error, and never a crash.

use super::MAX_CALL_BYTES;
use super::c_library::{self, Number};
use super::directive::{Directive, skip, take_while};
use std::ffi::CString;
use weft_kernel::abi::{PrintfClass, PrintfTag};

/// Appends the text of one call. If that fails, `text` has what came before the fault.
pub(super) fn render(mut format: &[u8], mut words: &[u64], text: &mut Vec<u8>) -> Option<()> {
    loop {
        append(text, take_while(&mut format, |&byte| byte != b'%'))?;
        if skip(&mut format, b"%%") {
            append(text, b"%")?;
        } else if skip(&mut format, b"%") {
            let star = || Some(*take_argument(&mut words)?.1.first()? as i32);
            let directive = Directive::take(&mut format, star)?;
            let (tag, components) = take_argument(&mut words)?;
            for (index, &word) in
                components.get(..directive.vector.unwrap_or(1))?.iter().enumerate()
            {
                append(text, if index > 0 { b"," } else { b"" })?;
                convert(&directive, tag, word, text)?;
            }
        } else {
            return Some(());
        }
    }
}

fn take_argument<'a>(words: &mut &'a [u64]) -> Option<(PrintfTag, &'a [u64])> {
    let tag = PrintfTag::unpack(*words.split_off_first()?);
    Some((tag, words.split_off(..usize::from(tag.components))?))
}

fn append(text: &mut Vec<u8>, more: &[u8]) -> Option<()> {
    (text.len() + more.len() <= MAX_CALL_BYTES).then(|| text.extend(more))
}

fn convert(directive: &Directive, tag: PrintfTag, word: u64, text: &mut Vec<u8>) -> Option<()> {
    let number = match (directive.conversion, tag.class) {
        (b'd' | b'i', _) => Number::Integer(integer(directive, tag, word, true)),
        (b'o' | b'u' | b'x' | b'X', _) => Number::Integer(integer(directive, tag, word, false)),
        (b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G', class) => {
            Number::Float(match class {
                PrintfClass::Float => f64::from_bits(word),
                _ => integer(directive, tag, word, true) as i64 as f64,
            })
        }
        (b'c', _) => return pad(directive, &[word as u8], text),
        (b'p', _) => return pad(directive, format!("{word:#x}").as_bytes(), text),
        (b's', PrintfClass::Pointer) => return pad(directive, &string(directive, word)?, text),
        _ => return None,
    };
    let Directive { flags, width, precision, conversion, .. } = directive;
    let width = if *width > 0 { width.to_string() } else { String::new() };
    let precision = precision.map(|digits| format!(".{digits}")).unwrap_or_default();
    let length = if matches!(number, Number::Integer(_)) { "ll" } else { "" };
    let format = format!("%{flags}{width}{precision}{length}{}", char::from(*conversion));
    let room = MAX_CALL_BYTES - text.len();
    // SAFETY: the format was just made from checked parts, to suit `number`.
    unsafe { c_library::append_number(text, &CString::new(format).ok()?, number, room) }
}

/// The argument, cut to the size that the directive names and then extended to 64 bits.
fn integer(directive: &Directive, tag: PrintfTag, word: u64, signed: bool) -> u64 {
    if tag.class == PrintfClass::Float {
        return f64::from_bits(word) as i64 as u64;
    }
    let named = directive.bits.unwrap_or(if directive.vector.is_some() { 64 } else { 32 });
    let unused = 64 - named.min(8 * u32::from(tag.bytes.max(1)));
    if signed { ((word << unused) as i64 >> unused) as u64 } else { word << unused >> unused }
}

fn string(directive: &Directive, address: u64) -> Option<Vec<u8>> {
    if address == 0 {
        return Some(b"(null)".to_vec());
    }
    c_library::read_string(address as usize, directive.precision.unwrap_or(MAX_CALL_BYTES + 1))
}

fn pad(directive: &Directive, content: &[u8], text: &mut Vec<u8>) -> Option<()> {
    let spaces = vec![b' '; directive.width.saturating_sub(content.len())];
    let parts = if directive.flags.contains('-') { [content, &spaces] } else { [&spaces, content] };
    append(text, &parts.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn argument(class: PrintfClass, bytes: u8, components: &[u64]) -> Vec<u64> {
        let tag = PrintfTag { class, bytes, components: components.len() as u8 };
        [&[tag.pack()], components].concat()
    }

    fn int(value: i32) -> Vec<u64> {
        argument(PrintfClass::Integer, 4, &[u64::from(value as u32)])
    }

    fn floats(values: &[f64]) -> Vec<u64> {
        argument(PrintfClass::Float, 4, &values.iter().map(|v| v.to_bits()).collect::<Vec<_>>())
    }

    fn pointer(address: usize) -> Vec<u64> {
        argument(PrintfClass::Pointer, 8, &[address as u64])
    }

    fn print(format: &str, arguments: &[Vec<u64>]) -> Result<String, String> {
        let mut text = Vec::new();
        let whole = render(format.as_bytes(), &arguments.concat(), &mut text).is_some();
        let text = String::from_utf8(text).unwrap();
        if whole { Ok(text) } else { Err(text) }
    }

    #[test]
    fn integers_follow_their_flags_and_lengths() {
        let text = print("%d %u %hhd %hx %ld|%-5d|%+.3i|%#06x|%o%%", &vec![int(-2); 9]);
        assert_eq!(text.unwrap(), "-2 4294967294 -2 fffe -2|-2   |-002|0xfffffffe|37777777776%");
        let long = argument(PrintfClass::Integer, 8, &[1 << 40 | 7]);
        assert_eq!(print("%lu %d", &[long.clone(), long]).unwrap(), "1099511627783 7");
        assert_eq!(print("%*d|%.*d", &[int(-3), int(1), int(2), int(3)]).unwrap(), "1  |03");
    }

    #[test]
    fn floats_have_every_style() {
        let text = print("%f %.2e %G %a %8.1f|%.f", &vec![floats(&[1536.0]); 6]);
        assert_eq!(text.unwrap(), "1536.000000 1.54e+03 1536 0x1.8p+10   1536.0|1536");
        assert_eq!(print("%F", &[floats(&[f64::NEG_INFINITY])]).unwrap(), "-INF");
        assert_eq!(print("%.100f", &[floats(&[0.5])]).unwrap(), format!("{:.100}", 0.5));
    }

    #[test]
    fn vectors_have_commas_between_their_components() {
        let text = print("%2.2v4hlf", &[floats(&[1.0, 2.0, 3.0, 4.0])]);
        assert_eq!(text.unwrap(), "1.00,2.00,3.00,4.00");
        let bytes = argument(PrintfClass::Integer, 1, &[0xFA, 0xFB, 1]);
        let text = print("%#v3hhx %v3hhd %v3d", &vec![bytes; 3]);
        assert_eq!(text.unwrap(), "0xfa,0xfb,0x1 -6,-5,1 -6,-5,1");
    }

    #[test]
    fn strings_and_characters_are_padded_and_stay_text() {
        let word = pointer(c"%n%sé".as_ptr().expose_provenance());
        let text = print("%s|%4.2s|%-3c|%s", &[word.clone(), word, int(65), pointer(0)]);
        assert_eq!(text.unwrap(), "%n%sé|  %n|A  |(null)");
        assert_eq!(print("%p", &[pointer(0xABC)]).unwrap(), "0xabc");
    }

    #[test]
    fn wrong_calls_fail_after_the_text_before_the_fault() {
        for format in ["%", "%n", "%s", "%v5d", "%v4d", "%99999999999d", "%.2000000d", "%*d"] {
            assert_eq!(print(&format!("a{format}"), &[int(8)]), Err("a".into()), "{format}");
        }
        assert_eq!(print("%d %d", &[int(1)]), Err("1 ".into()));
        for wild in [8, 1 << 46, usize::MAX] {
            assert_eq!(print("%s", &[pointer(wild)]), Err(String::new()));
        }
        assert_eq!(print("%700000d%700000d", &[int(1), int(2)]).unwrap_err().len(), 700_000);
    }
}
