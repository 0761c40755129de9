//! Splits arithmetic on pairs of 16-bit integers, which `sm_90` and later have.
//!
//! If only the low halves of two such results are used, the assembler of CUDA 13.0 may join them
//! in one instruction, and then fails to copy a shared operand into the high half.

/// What replaces a line, if it is such an instruction.
pub fn split(line: &str) -> Option<String> {
    let (name, operands) = line.strip_prefix('\t')?.split_once("16x2 \t")?;
    let (operation, sign) = name.rsplit_once('.').filter(|(_, sign)| matches!(*sign, "s" | "u"))?;
    let (result, operands) = operands.trim_end().strip_suffix(';')?.split_once(", ")?;
    let (first, second) = operands.split_once(", ")?;
    let plain = operation.trim_end_matches(".relu");
    let half = |n: u32| {
        let rectify = format!("max.s16 %left{n}, %left{n}, 0; ");
        let rectify = if plain == operation { "" } else { &rectify };
        format!("{plain}.{sign}16 %left{n}, %left{n}, %right{n}; {rectify}")
    };
    // An operand may be a number, which only a register can give the halves of.
    let open = |value: &str, name: &str| {
        format!("mov.b32 %pair, {value}; mov.b32 {{%{name}0, %{name}1}}, %pair; ")
    };
    let steps = [open(first, "left"), open(second, "right"), half(0), half(1)].concat();
    Some(format!(
        "\t{{ .reg .b32 %pair; .reg .b16 %left<2>, %right<2>; {steps}\
         mov.b32 {result}, {{%left0, %left1}}; }}\n"
    ))
}
