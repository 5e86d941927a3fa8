#include "sweep/event.hpp"

#include <cmath>
#include <cstdlib>
#include <cstring>

namespace papifast::sweep {

std::optional<double> evaluate(const std::string &formula, const std::vector<double> &operands) {
    std::vector<double> stack;
    for (const char *at = formula.c_str(); *(at += std::strspn(at, "| ")) != '\0';) {
        if (std::strchr("+-*/", *at) != nullptr) {
            if (stack.size() < 2)
                return std::nullopt;
            const double right = stack.back();
            stack.pop_back();
            double &left = stack.back();
            left = *at == '+'   ? left + right
                   : *at == '-' ? left - right
                   : *at == '*' ? left * right
                                : left / right;
            ++at;
            continue;
        }
        const bool is_operand = *at == 'N';
        char *end = nullptr;
        const std::size_t number = std::strtoull(at + is_operand, &end, 10);
        if (end == at + is_operand || (is_operand && number >= operands.size()))
            return std::nullopt;
        stack.push_back(is_operand ? operands[number] : double(number));
        at = end;
    }
    if (stack.size() != 1 || !std::isfinite(stack.back()))
        return std::nullopt;
    return stack.back();
}

} // namespace papifast::sweep
