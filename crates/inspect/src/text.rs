//! Lays text out for people. Whatever goes in stays text, however a terminal would read it.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use indexmap::{IndexMap, IndexSet};

use crate::input::printable;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();

/// How many things a warning names.
const NAMED: usize = 5;
/// How many entries a list on a page has.
const LISTED: usize = 20;
const BAR: u8 = 5;

/// Where text is shown. The default is a file or a pipe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Screen {
    /// The columns of a terminal, to which lines are wrapped and tables cut.
    pub width: Option<usize>,
    /// Whether to use colour.
    pub has_colour: bool,
}

impl Screen {
    /// `text` after a `label` such as `warning: `, in lines that fit.
    pub fn remark(self, label: &str, text: impl Display) -> String {
        let mut page = Page::new(self);
        page.labelled(&Cell::styled(DOUBTFUL, label), &Cell::new(text));
        page.finish()
    }
}

pub(crate) struct Page {
    screen: Screen,
    text: String,
}

pub(crate) struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub(crate) fn new(text: impl Display) -> Self {
        Self::styled(PLAIN, text)
    }

    pub(crate) fn styled(style: Style, text: impl Display) -> Self {
        Self { text: printable(&text.to_string()).to_string(), style }
    }

    /// `share` is 1 for full.
    pub(crate) fn bar(share: f64) -> Self {
        let part = |n: u8| if share * f64::from(BAR) > f64::from(n) + 0.5 { '█' } else { '░' };
        let style = if share < 0.5 { DOUBTFUL } else { GOOD };
        Self::styled(
            style,
            format!("{}{:>4.0}%", (0..BAR).map(part).collect::<String>(), share * 100.0),
        )
    }

    fn width(&self) -> usize {
        self.text.chars().count()
    }
}

impl Page {
    pub(crate) fn new(screen: Screen) -> Self {
        Self { screen, text: String::new() }
    }

    pub(crate) fn finish(self) -> String {
        self.text
    }

    /// An empty line, unless there is one or the page is empty.
    pub(crate) fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub(crate) fn line(&mut self, text: impl Display) {
        self.labelled(&Cell::new(""), &Cell::new(text));
    }

    pub(crate) fn heading(&mut self, text: impl Display) {
        self.gap();
        self.labelled(&Cell::new(""), &Cell::styled(BOLD, text));
    }

    /// `text` after `label`, with its further lines indented as far.
    pub(crate) fn labelled(&mut self, label: &Cell, text: &Cell) {
        let room = self
            .screen
            .width
            .map_or(usize::MAX, |width| width.saturating_sub(label.width()).max(20));
        let options =
            textwrap::Options::new(room).word_splitter(textwrap::WordSplitter::NoHyphenation);
        for (number, line) in
            textwrap::wrap(&text.text, options.break_words(false)).iter().enumerate()
        {
            let start = if number == 0 { &label.text } else { &" ".repeat(label.width()) };
            self.put(label.style, start);
            self.put(text.style, line);
            self.text.push('\n');
        }
    }

    /// The first few of `items` under `heading`, if there are any.
    pub(crate) fn list(&mut self, heading: &str, items: &[String]) {
        if !items.is_empty() {
            self.heading(heading);
        }
        for item in items.iter().take(LISTED) {
            self.labelled(&Cell::new("- "), &Cell::new(item));
        }
        if items.len() > LISTED {
            self.line(format_args!("- and {} more, which -o json shows", items.len() - LISTED));
        }
    }

    /// A title that begins with `>` is that of a column of numbers.
    pub(crate) fn table<const N: usize>(&mut self, titles: [&str; N], rows: Vec<[Cell; N]>) {
        let header = titles.map(|title| Cell::styled(BOLD, title.trim_start_matches('>')));
        let rows: Vec<_> = [header].into_iter().chain(rows).collect();
        let mut widths: [usize; N] =
            std::array::from_fn(|n| rows.iter().map(|row| row[n].width()).max().unwrap_or(0));
        let excess = (widths.iter().sum::<usize>() + 2 * (N - 1))
            .saturating_sub(self.screen.width.unwrap_or(usize::MAX));
        // Names and reasons give way, and nothing is cut to less than a bar.
        for _ in 0..excess {
            widths
                .iter_mut()
                .max()
                .into_iter()
                .filter(|it| **it > 2 * usize::from(BAR))
                .for_each(|it| *it -= 1);
        }
        for row in rows {
            for (n, (cell, width)) in row.iter().zip(widths).enumerate() {
                let (text, padding) =
                    (shortened(&cell.text, width), " ".repeat(width.saturating_sub(cell.width())));
                let [before, after] =
                    if titles[n].starts_with('>') { [&*padding, ""] } else { ["", &*padding] };
                self.text.push_str(before);
                self.put(cell.style, &text);
                self.text.extend([after, "  "]);
            }
            self.text.truncate(self.text.trim_end().len());
            self.text.push('\n');
        }
    }

    fn put(&mut self, style: Style, text: &str) {
        let style = if self.screen.has_colour && !text.is_empty() { style } else { PLAIN };
        // Writing to a string cannot fail.
        _ = write!(self.text, "{style}{text}{style:#}");
    }
}

/// Generated names differ at their end, so the middle goes.
fn shortened(text: &str, width: usize) -> String {
    let (length, tail) = (text.chars().count(), width / 2);
    if length <= width {
        return text.to_owned();
    }
    text.chars()
        .take(width - tail - 1)
        .chain(['…'])
        .chain(text.chars().skip(length - tail))
        .collect()
}

/// What the user should know of an answer. Notes on one topic make one line.
#[derive(Default)]
pub(crate) struct Warnings(IndexMap<String, IndexSet<String>>);

impl Warnings {
    pub(crate) fn add(&mut self, warning: impl Into<String>) {
        self.0.entry(warning.into()).or_default();
    }

    pub(crate) fn note(&mut self, topic: &str, subject: impl Display) {
        self.0.entry(topic.to_owned()).or_default().insert(subject.to_string());
    }

    pub(crate) fn list(&mut self, topic: &str, subjects: impl IntoIterator<Item = impl Display>) {
        subjects.into_iter().for_each(|subject| self.note(topic, subject));
    }

    pub(crate) fn into_lines(self) -> Vec<String> {
        let line = |(topic, subjects): (String, IndexSet<String>)| {
            let line =
                if subjects.is_empty() { topic } else { format!("{topic}: {}", some_of(subjects)) };
            printable(&line).to_string()
        };
        self.0.into_iter().map(line).collect()
    }
}

/// The first few of `names`, and how many more there are.
pub(crate) fn some_of(names: impl IntoIterator<Item = impl Display>) -> String {
    let mut rest = names.into_iter();
    let mut first: Vec<_> = rest.by_ref().take(NAMED).map(|name| name.to_string()).collect();
    first.extend(Some(rest.count()).filter(|more| *more > 0).map(|more| format!("{more} more")));
    first.join(", ")
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_gets_colour_and_no_line_that_is_too_long_and_a_pipe_gets_everything() {
        let page = |screen| {
            let mut page = Page::new(screen);
            page.table(
                ["NAME", ">N", "CPU"],
                vec![[Cell::new("a-very-long-name-x1y2z"), Cell::new(12), Cell::bar(0.55)]],
            );
            page.list("Left", &["a reason that goes on and on \u{1b}[2J".to_owned()]);
            page.finish()
        };
        let narrow = "NAME             N  CPU\na-very…e-x1y2z  12  ███░░  55%\n\nLeft\n- a reason that goes on and on\n  \\u{1b}[2J\n";
        assert_eq!(page(Screen { width: Some(30), has_colour: false }), narrow);
        let plain = page(Screen::default());
        assert!(plain.contains("a-very-long-name-x1y2z") && !plain.contains('\u{1b}'), "{plain}");
        assert!(
            page(Screen { width: None, has_colour: true })
                .contains("\u{1b}[32m███░░  55%\u{1b}[0m")
        );
    }
}
