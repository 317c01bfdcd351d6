//! An explanation as one page that needs nothing else.

use serde_json::json;

use super::Explanation;

impl Explanation {
    /// A page that shows source, IR and PTX side by side, and opens on the e-graph of this source line.
    #[doc(hidden)]
    pub fn html(&self, source_line: Option<u32>) -> String {
        // Names reach the page only as this JSON, in which no `<` can end the script, and the script makes text of them.
        let data = json!({ "explanation": self, "chosen": source_line }).to_string().replace('<', "\\u003c");
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>isleta explain</title>\n\
             <meta http-equiv=\"Content-Security-Policy\" \
             content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n\
             <style>\n{}</style>\n<body>\n<script type=\"application/json\" id=\"data\">{data}</script>\n\
             <script>\n{}</script>\n</body>\n</html>\n",
            concat!(include_str!("colors.css"), include_str!("page.css")),
            include_str!("page.js"),
        )
    }
}
