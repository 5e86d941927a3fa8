// One self-contained page: no script, and nothing to fetch. Every argument is raw text.
#pragma once

#include "render/svg.hpp"
#include "render/terminal.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace papifast {

struct Figure {
    std::string caption;
    Chart chart;
};

class HtmlPage {
public:
    struct Fact {
        std::string value;
        std::string label;
    };
    struct Tab {
        std::string name;
        std::vector<Figure> figures;
    };

    HtmlPage(std::string_view title, std::string_view subtitle);

    // Starts a section, and lists it at the top of the page.
    void section(std::string_view heading);
    // The sentence that the reader should take away.
    void lead(std::string_view text);
    void paragraph(std::string_view text);
    void note(std::string_view text);
    void warning(std::string_view text);
    // Headline numbers, side by side.
    void facts(const std::vector<Fact> &facts);
    void table(const Table &table);
    // Folded away until the reader opens it.
    void folded_table(std::string_view summary, const Table &table);
    // Name i has the colour of series i; an empty name is left out.
    void legend(const std::vector<std::string> &names);
    // Half-width charts go two abreast where there is room.
    void figures(const std::vector<Figure> &figures);
    // Alternative views, of which the reader sees one at a time.
    void tabs(const std::vector<Tab> &tabs);

    std::string html() const;

private:
    std::string title_;
    std::string subtitle_;
    std::string navigation_;
    std::string body_;
    int next_id_ = 0;
};

} // namespace papifast
