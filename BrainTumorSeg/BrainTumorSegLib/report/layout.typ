// How each block of report/blocks.py is set in the PDF.
#let doc = json(bytes(sys.inputs.document))
#let grey = rgb("#444444")
#let small(body) = text(size: 8pt, fill: grey, body)
// A long file name has no space at which a line could break.
#show regex("[^\s]{36,}"): word => word.text.clusters().map(box).join()

#set document(title: (doc.title, doc.subject).filter(part => part != "").join(": "))
#set text(size: 9pt, font: ("Arial", "Helvetica", "Liberation Sans", "Nimbus Sans", "DejaVu Sans", "Noto Sans CJK JP"))
#set par(leading: 0.55em, spacing: 3mm)
#set page(
  paper: "a4",
  margin: (x: 15mm, top: 13mm, bottom: 20mm),
  footer: context small[#doc.subject #h(1fr) #counter(page).display("1 / 1", both: true) \ #doc.footer],
)
#show heading: it => block(width: 100%, stroke: (bottom: 0.6pt), inset: (bottom: 1.2mm), below: 2.5mm, text(12pt, it.body))

#let styles = (
  plain: par,
  small: body => par(small(body)),
  lead: body => block(width: 100%, stroke: (top: 0.6pt), inset: (top: 2.6mm), text(11pt, weight: "bold", body)),
  warning: block.with(width: 100%, inset: 2mm, stroke: (left: 3pt + rgb("#b34700"), rest: 0.6pt + rgb("#b34700"))),
)

#let set-block(it, tallest: 1000mm) = if it.kind == "Heading" {
  heading(it.text)
} else if it.kind == "Paragraph" {
  styles.at(it.style)(it.text)
} else if it.kind == "Facts" {
  let cells = it.entries.map(((name, value)) => (text(fill: grey, name), value))
  grid(columns: (auto, 1fr) * it.columns, column-gutter: 3mm, row-gutter: 2mm, ..cells.flatten())
} else if it.kind == "Tabular" {
  let count = it.header.len()
  // Columns of text take the room that is left; in the report's table of lesions, the location most of it.
  let widths = if it.text_columns == 0 { (1fr,) * count } else if it.text_columns == 1 {
    (auto,) + (1fr,) * (count - 1)
  } else if (it.text_columns, count) == (4, 8) { (auto, 3fr, 2fr, 13mm, 16mm, 13mm, 20mm, 20mm) } else {
    (auto,) * (it.text_columns - 1) + (1fr,) + (14mm,) * (count - it.text_columns)
  }
  table(
    columns: widths,
    inset: (x: 1.1mm, y: 1.3mm),
    stroke: (x, y) => (bottom: 0.4pt + rgb("#bbbbbb")),
    align: (x, y) => (if x < it.text_columns or it.text_columns == 0 { left } else { right }) + (if y == 0 { bottom } else { top }),
    table.header(..it.header.map(small)),
    ..it.rows.flatten(),
  )
} else if it.kind == "Figure" {
  block(sticky: true, below: 1.3mm, it.caption)
  block(image(it.image, width: calc.min(180mm, tallest * it.aspect)))
} else if it.kind == "ColourKey" {
  let entry((name, code)) = [#box(width: 5mm, height: 2.5pt, baseline: -1.5pt, fill: rgb(code)) #name #h(4mm)]
  par(small(it.entries.map(entry).join()))
}

// The figures that shrink share what is left of their page.
#let set-section(blocks) = {
  let shrinks(it) = it.at("shrinks", default: false)
  let (first, count) = (blocks.position(shrinks), blocks.filter(shrinks).len())
  blocks.slice(0, first).map(set-block).join()
  if count > 0 {
    let rest(room) = blocks.slice(first).map(set-block.with(tallest: (room.height - 8mm) / count - 8mm)).join()
    block(height: 1fr, above: 4mm, layout(rest))
  }
}

#block(below: 4mm, text(16pt, weight: "bold", doc.title))
#doc.sections.map(set-section).join(pagebreak())
