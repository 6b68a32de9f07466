// Generated from fpga/registers/tcp_step.yaml by `make reference`.
`default_nettype none

module nf_tcp_step_registers (
    input  wire clk,
    input  wire rst,
    input  wire [15:0] reg_addr,
    input  wire [31:0] reg_wdata,
    input  wire reg_write,
    input  wire reg_read,
    output reg  [31:0] reg_rdata,
    output reg  reg_done,
    output reg  [7:0] states_open,
    output reg  [2:0] states_none,
    output reg  [27:0] timeouts_tcp_open,
    output reg  [27:0] timeouts_tcp_transitory,
    output reg  [27:0] timeouts_icmp,
    output reg  [27:0] timeouts_other,
    output wire [3:0] moves_index,
    output reg  moves_write,
    output wire [31:0] moves_wdata,
    input  wire moves_done
);
    reg [15:0] address;
    reg [31:0] data;
    reg [127:0] buffer = 0;
    reg [1:0] word;
    reg asked, writing, reading, is_read, readable, waiting, answering;
    reg at_identity;
    reg at_states, states_commit;
    reg at_timeouts, timeouts_commit;
    reg at_moves;

    wire unused = &{address, waiting, is_read};
    assign moves_index = address[3:0];
    assign moves_wdata = buffer[31:0];

    always @(posedge clk) begin
        asked <= reg_write || reg_read;
        if (reg_write || reg_read) begin
            {address, data, is_read} <= {reg_addr, reg_wdata, reg_read};
            at_identity <= reg_addr[15:0] == 16'd0;
            at_states <= reg_addr[15:0] == 16'd1;
            at_timeouts <= reg_addr[15:2] == 14'd1;
            at_moves <= reg_addr[15:4] == 12'd1;
        end
        {writing, reading} <= {asked && !is_read, asked && is_read};
        word <= address[1:0] & (({2{at_timeouts}} & 2'd3));
        readable <= at_identity || at_states || at_timeouts;
        answering <= writing || reading;
        reg_done <= answering;
        if (answering) reg_rdata <= readable ? buffer[word * 32 +: 32] : 32'd0;
        if (writing && word == 0) buffer[31:0] <= data;
        if (writing && word == 1) buffer[63:32] <= data;
        if (writing && word == 2) buffer[95:64] <= data;
        if (writing && word == 3) buffer[127:96] <= data;

        if (reading && at_identity) buffer[31:0] <= 32'hc09189b7;

        if (reading && at_states) buffer[31:0] <= {21'd0, {states_none, states_open}};
        states_commit <= writing && at_states;
        if (states_commit) {states_none, states_open} <= buffer[10:0];

        if (reading && at_timeouts && word == 0) buffer[127:0] <= {16'd0, {timeouts_other, timeouts_icmp, timeouts_tcp_transitory, timeouts_tcp_open}};
        timeouts_commit <= writing && at_timeouts && word == 3;
        if (timeouts_commit) {timeouts_other, timeouts_icmp, timeouts_tcp_transitory, timeouts_tcp_open} <= buffer[111:0];

        moves_write <= 1'b0;
        if (writing && at_moves) {moves_write, waiting, answering} <= 3'b110;
        if (waiting && at_moves && moves_done) {waiting, answering} <= 2'b01;

        if (rst) begin
            asked <= 1'b0;
            writing <= 1'b0;
            reading <= 1'b0;
            waiting <= 1'b0;
            answering <= 1'b0;
            reg_done <= 1'b0;
            states_commit <= 1'b0;
            timeouts_commit <= 1'b0;
            moves_write <= 1'b0;
            reg_rdata <= 32'd0;
            {states_none, states_open} <= 11'd0;
            {timeouts_other, timeouts_icmp, timeouts_tcp_transitory, timeouts_tcp_open} <= 112'd0;
        end
    end
endmodule

`default_nettype wire
