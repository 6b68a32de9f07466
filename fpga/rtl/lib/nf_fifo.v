// A queue that takes and gives a word in every cycle. s_ready, m_valid and m_data come straight from registers.
//
// DEPTH is a power of two, from 2. A word crosses an empty queue in three cycles in block RAM (BLOCK = 1), and in two
// in distributed RAM. `count` is the words in the RAM: the registers after it hold up to BLOCK + 1 more.
`default_nettype none

module nf_fifo #(
    parameter BITS = 32,
    parameter DEPTH = 16,
    parameter BLOCK = DEPTH > 64 ? 1 : 0
) (
    input  wire                   clk,
    input  wire                   rst,
    input  wire [BITS-1:0]        s_data,
    input  wire                   s_valid,
    output wire                   s_ready,
    output wire [BITS-1:0]        m_data,
    output reg                    m_valid,
    input  wire                   m_ready,
    output reg  [$clog2(DEPTH):0] count
);
    localparam ADDRESS = $clog2(DEPTH);

    reg [ADDRESS-1:0] head, tail;
    reg filled;

    wire push = s_valid && s_ready;
    wire advance = !m_valid || m_ready;
    wire pop, arriving;

    assign s_ready = !count[ADDRESS];

    always @(posedge clk) begin
        if (push) tail <= tail + 1'b1;
        if (pop) head <= head + 1'b1;
        if (push != pop) begin
            count <= push ? count + 1'b1 : count - 1'b1;
            filled <= push || count != 1;
        end
        if (advance) m_valid <= arriving;
        if (rst) {head, tail, count, filled, m_valid} <= 0;
    end

    generate
        if (BLOCK != 0) begin : in_block
            reg fetched;

            assign pop = filled && (!fetched || advance);
            assign arriving = fetched;

            always @(posedge clk) fetched <= !rst && (pop || (fetched && !advance));

            nf_ram #(.BITS(BITS), .DEPTH(DEPTH), .FORWARD(0)) ram (
                .clk(clk), .write(push), .write_address(tail), .write_data(s_data),
                .read(pop), .read_address(head), .advance(advance), .read_data(m_data)
            );
        end else begin : in_logic
            (* ram_style = "distributed" *) reg [BITS-1:0] words [0:DEPTH-1];
            reg [BITS-1:0] first = 0;

            assign pop = filled && advance;
            assign arriving = filled;
            assign m_data = first;

            always @(posedge clk) begin
                if (push) words[tail] <= s_data;
                if (pop) first <= words[head];
            end
        end
    endgenerate
endmodule

`default_nettype wire
